"""Command-line options that describe a machine, shared by the commands that boot one."""

import argparse
import re
from pathlib import Path
from typing import TypeAlias

from abel import copies, job, qemu
from abel.errors import AbelError

Subparsers: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

MINIMUM_MEMORY_MIB = 32
MAXIMUM_SECONDS = 10**8


def cpu_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= qemu.MAXIMUM_CPUS:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to {qemu.MAXIMUM_CPUS}")
    return int(text)


def memory_size(text: str) -> int:
    """In MiB, which is also the unit of a bare number, as in QEMU."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?)(?:([MGT])(?:i?B)?)?", text, re.IGNORECASE)
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 512M or 4G")
    mib = int(float(found[1]) * (1 << 10 * "MGT".index((found[2] or "M").upper())))
    if mib < MINIMUM_MEMORY_MIB:
        raise argparse.ArgumentTypeError(f"{text} is less than the minimum, {MINIMUM_MEMORY_MIB}M")
    return mib


def seconds(text: str) -> float:
    if not 0 < float(text) <= MAXIMUM_SECONDS:
        raise argparse.ArgumentTypeError(f"{text!r} is not above 0 and at most {MAXIMUM_SECONDS}")
    return float(text)


def add_machine_options(parser: argparse.ArgumentParser, cpus: int = 2) -> None:
    """Adds --cpus, --memory, --linux and --copy."""
    parser.add_argument(
        "--cpus", type=cpu_count, default=cpus, metavar="N", help="vCPUs (default: %(default)s)"
    )
    parser.add_argument(
        "--memory", type=memory_size, default="1G", metavar="SIZE", help="RAM (default: 1G)"
    )
    parser.add_argument("--linux", action="store_true", help="boot Linux instead of Abel")
    parser.add_argument(
        "--copy",
        type=Path,
        action="append",
        default=[],
        metavar="HOST_PATH",
        help="put a file or directory in the guest's working directory, /root, with any shared "
        "libraries that its programs need; may be repeated",
    )


def add_kvm_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--kvm", action="store_true", help="use KVM instead of emulation")


def machine_from(arguments: argparse.Namespace) -> qemu.Machine:
    kernel: qemu.Kernel = "linux" if arguments.linux else "abel"
    return qemu.Machine(kernel=kernel, cpus=arguments.cpus, memory_mib=arguments.memory)


def files_from(arguments: argparse.Namespace) -> job.Files:
    return copies.files_for(arguments.copy)


def add_command(parser: argparse.ArgumentParser) -> None:
    # REMAINDER, because with "+" argparse may drop a "--" that belongs to the command.
    parser.add_argument("command", nargs=argparse.REMAINDER, help="a program and its arguments")


def command_from(arguments: argparse.Namespace) -> list[str]:
    words: list[str] = arguments.command
    command = words[1:] if words[:1] == ["--"] else words
    if not command:
        raise AbelError("no command to run: give one after --")
    return command
