"""`abel run`: one command in a fresh machine."""

import argparse
import os
import re
import select
import shlex
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from shutil import which
from typing import TextIO

from abel import bochs, qemu
from abel.base.errors import AbelError, warn
from abel.base.paths import built
from abel.cli import options
from abel.debug import gdb
from abel.guest import job, outputs

STATUS_NOT_FOUND = 127
_NOT_FOUND = re.compile(rb"init: .*: No such file")


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "run",
        help="boot, run one command and power off",
        description="Boot, run COMMAND, and pass on its input, output and exit status. "
        "The status is 125 if the guest hangs or panics.",
        usage="%(prog)s [options] -- COMMAND [ARGUMENT ...]",
    )
    options.add_machine_options(parser)
    parser.add_argument(
        "--output",
        type=options.path_name,
        action="append",
        default=[],
        metavar="GUEST_PATH",
        help="afterwards, copy this file or directory into the current directory; may be repeated",
    )
    parser.add_argument(
        "--console", action="store_true", help="show the kernel's messages on standard error"
    )
    options.add_sockets_option(parser)
    options.add_kvm_option(parser)
    parser.add_argument(
        "--bochs",
        metavar="MODEL",
        help=f"use Bochs instead of QEMU, with a processor such as {bochs.INTEL} or {bochs.AMD}",
    )
    options.add_build_options(parser)
    options.add_network_options(parser)
    options.add_gdb_option(parser)
    parser.add_argument(
        "--timeout",
        type=options.seconds,
        metavar="SECONDS",
        help=f"give up after this long, boot included (default: {qemu.Machine.timeout}, "
        "or never with --gdb)",
    )
    options.add_command(parser)
    parser.set_defaults(handler=_run)


def _writing_to(stream: TextIO) -> qemu.Sink:
    """It waits for room even if another program has made the stream nonblocking."""

    def write(data: bytes) -> None:
        while data:
            try:
                data = data[os.write(stream.fileno(), data) :]
            except BlockingIOError:
                select.select([], [stream], [])
            except BrokenPipeError:
                raise
            except OSError as error:
                raise AbelError(f"cannot write the command's output: {error.strerror}") from error

    return write


def _advise_on_missing(program: str) -> None:
    if path := program if os.path.isfile(program) else which(program):  # noqa: PTH113 (any length)
        warn(f"the guest has none of the host's files: try --copy {shlex.quote(path)} or --package")
    elif len(program.split()) > 1:
        warn(f"a command is not given to a shell: try -- sh -c {shlex.quote(program)}")


def _in_bochs(machine: qemu.Machine, arguments: argparse.Namespace) -> bochs.Machine:
    for name in ("linux", "kvm", "gdb", "nic", "forward", "share", "disk", "raw-disk"):
        if getattr(arguments, name.replace("-", "_")):
            raise AbelError(f"--{name} needs QEMU: give it or --bochs, not both")
    if machine.sockets > 1:
        raise AbelError("--sockets needs QEMU, since Bochs has no NUMA nodes")
    return bochs.Machine(
        arguments.bochs,
        machine.cpus,
        machine.memory_mib,
        machine.timeout,
        quiet=machine.quiet,
        kernel=built(f"{qemu.kernel_stem(machine)}.elf"),
    )


def _input_in_advance(machine: qemu.Machine) -> job.Files:
    """For Bochs, which has no virtio."""
    if not machine.stdin:
        return {}
    data = machine.stdin.whole(qemu.largest_initramfs(machine))
    if data is None and machine.stdin.has_given_data():
        raise AbelError(
            "--bochs needs all of standard input before it boots, and this is too slow or too "
            "long: save it in a file, or give more --memory"
        )
    return job.input_file(data or b"")


def _run(arguments: argparse.Namespace) -> int:
    machine = replace(
        options.with_chosen_build(options.machine_from(arguments), arguments),
        sockets=arguments.sockets,
        timeout=arguments.timeout
        or (options.MAXIMUM_SECONDS if arguments.gdb else qemu.Machine.timeout),
        kvm=arguments.kvm,
        network=options.network_from(arguments),
        quiet=not arguments.console,
    )
    command = options.command_from(arguments)
    wanted = outputs.Outputs(arguments.output, Path(), arguments.copy)
    requests = wanted.request()
    if arguments.bochs is not None:
        run = partial(bochs.run, _in_bochs(machine, arguments))
        requests = {**requests, **_input_in_advance(machine)}
    else:
        machine = gdb.waiting_for_gdb(machine) if arguments.gdb else machine
        run = partial(qemu.run, machine, keep_stdout=False)
    result = run(
        command,
        {**options.files_from(arguments), **requests},
        on_stdout=_writing_to(sys.stdout),
        on_stderr=_writing_to(sys.stderr),
        on_console=_writing_to(sys.stderr) if arguments.console else None,
    )
    if arguments.bochs is not None and machine.stdin and machine.stdin.is_unfinished_with_data():
        warn("the command got no standard input: --bochs needs all of it before it boots")
    if result.clock_was_guessed:
        warn(qemu.GUESSED_CLOCK)
    if result.status == STATUS_NOT_FOUND and _NOT_FOUND.match(result.stderr):
        _advise_on_missing(command[0])
    if missing := dict.fromkeys(re.findall(r"unimplemented (.+)", result.console)):
        warn(f"the command asked for what Abel lacks: {', '.join(missing)}")
    try:
        wanted.save(result.collected)
    except AbelError as error:
        # A command that failed may well have made no output, and its status says more than ours.
        if result.status == 0:
            raise
        warn(str(error))
    return result.status
