"""`abel gdb`: attaches to a machine that was started with --gdb."""

import argparse
import hashlib
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from shutil import which

from abel import options, qemu
from abel.errors import AbelError
from abel.paths import ROOT, built, product


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "gdb",
        help="attach gdb to a machine that was started with --gdb",
        description="Attach gdb, with the kernel's symbols and the helpers that `help abel` lists.",
        usage="%(prog)s [--sanitized] [-- GDB_ARGUMENT ...]",
    )
    parser.add_argument("--sanitized", action="store_true", help="the machine runs that kernel")
    parser.add_argument("arguments", nargs="*", metavar="GDB_ARGUMENT")
    parser.set_defaults(handler=_attach)


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--gdb", action="store_true", help="wait for `abel gdb` before booting")


def socket_path() -> Path:
    """One for each build. It is not kept there, because a socket's path must be short."""
    directory = Path(tempfile.gettempdir(), f"abel-{os.getuid()}")
    directory.mkdir(mode=0o700, exist_ok=True)
    if (status := directory.lstat()).st_uid != os.getuid() or status.st_mode & 0o077:
        raise AbelError(f"{directory} is not private, so it cannot hold the debugger's socket")
    return directory / hashlib.sha256(bytes(product("kernel.elf"))).hexdigest()[:16]


def waiting_for_gdb(machine: qemu.Machine) -> qemu.Machine:
    print("Waiting for gdb: run `make gdb` or `abel gdb` in another terminal.", file=sys.stderr)
    stub = ["-S", "-gdb", f"unix:{socket_path()},server=on,wait=off"]
    return replace(machine, qemu_options=[*machine.qemu_options, *stub])


def _attach(arguments: argparse.Namespace) -> int:
    if not which("gdb"):
        raise AbelError("gdb is not installed")
    if not socket_path().exists():
        raise AbelError("no machine is waiting: run `make qemu GDB=1` in another terminal first")
    helpers = Path(__file__).with_name("helpers.py")
    symbols = built(f"{qemu.kernel_stem(qemu.Machine(sanitized=arguments.sanitized))}.debug")
    command = ["gdb", "--quiet", f"--directory={ROOT}", str(symbols)]
    command += ["-x", str(helpers), "-ex", f"target remote {socket_path()}", *arguments.arguments]
    os.execvp(command[0], command)
