"""Joins gdb to QEMU's stub, through a socket that both can find."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from shutil import which
from typing import NoReturn

from abel import qemu
from abel.base.errors import AbelError
from abel.base.paths import ROOT, built, product


def socket_path() -> Path:
    """One for each build. It is not kept there, because a socket's path must be short."""
    directory = Path(tempfile.gettempdir(), f"abel-{os.getuid()}")
    directory.mkdir(mode=0o700, exist_ok=True)
    if (status := directory.lstat()).st_uid != os.getuid() or status.st_mode & 0o077:
        raise AbelError(f"{directory} is not private, so it cannot hold the debugger's socket")
    return directory / hashlib.sha256(bytes(product("kernel.elf"))).hexdigest()[:16]


def waiting_for_gdb(machine: qemu.Machine) -> qemu.Machine:
    option = " --dev" * machine.dev + " --sanitized" * machine.sanitized
    command = f"`abel gdb{option}`" if option else "`make gdb` or `abel gdb`"
    print(f"Waiting for gdb: run {command} in another terminal.", file=sys.stderr)
    stub = ["-S", "-gdb", f"unix:{socket_path()},server=on,wait=off"]
    return replace(machine, qemu_options=[*machine.qemu_options, *stub])


def attach(machine: qemu.Machine, arguments: Sequence[str]) -> NoReturn:
    """Becomes gdb, with the symbols of the kernel that such a machine boots."""
    if not which("gdb"):
        raise AbelError("gdb is not installed")
    if not socket_path().exists():
        raise AbelError("no machine is waiting: run `make qemu GDB=1` in another terminal first")
    helpers = Path(__file__).with_name("gdb_commands.py")
    symbols = built(f"{qemu.kernel_stem(machine)}.debug")
    command = ["gdb", "--quiet", f"--directory={ROOT}", str(symbols)]
    command += ["-x", str(helpers), "-ex", f"target remote {socket_path()}", *arguments]
    os.execvp(command[0], command)
