"""`abel run`: one command in a fresh machine."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from abel import options, outputs, qemu
from abel.errors import AbelError


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "run",
        help="boot, run one command and power off",
        description="Boot, run COMMAND, and pass on its output and exit status. "
        "The status is 125 if the guest hangs or panics.",
        usage="%(prog)s [options] -- COMMAND [ARGUMENT ...]",
    )
    options.add_machine_options(parser)
    parser.add_argument(
        "--output",
        action="append",
        default=[],
        metavar="GUEST_PATH",
        help="afterwards, copy this file or directory into the current directory; may be repeated",
    )
    parser.add_argument(
        "--console", action="store_true", help="show the kernel's messages on standard error"
    )
    options.add_kvm_option(parser)
    parser.add_argument(
        "--timeout",
        type=options.seconds,
        default=qemu.Machine.timeout,
        metavar="SECONDS",
        help="give up after this long, boot included (default: %(default)s)",
    )
    options.add_command(parser)
    parser.set_defaults(handler=_run)


def _unbuffered(stream: BinaryIO) -> qemu.Sink:
    def write(data: bytes) -> None:
        stream.write(data)
        stream.flush()

    return write


def _run(arguments: argparse.Namespace) -> int:
    machine = replace(
        options.machine_from(arguments),
        timeout=arguments.timeout,
        kvm=arguments.kvm,
        quiet=not arguments.console,
    )
    result = qemu.run(
        machine,
        options.command_from(arguments),
        {**options.files_from(arguments), **outputs.collector(arguments.output)},
        on_stdout=_unbuffered(sys.stdout.buffer),
        on_stderr=_unbuffered(sys.stderr.buffer),
        on_console=_unbuffered(sys.stderr.buffer) if arguments.console else None,
    )
    try:
        outputs.save(result.collected, arguments.output, Path())
    except AbelError as error:
        # A command that failed may well have made no output, and its status says more than ours.
        if result.status == 0:
            raise
        print(f"abel: {error}", file=sys.stderr)
    return result.status
