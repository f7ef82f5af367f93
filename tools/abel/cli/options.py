"""Command-line options that describe a machine, shared by the commands that boot one."""

import argparse
import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from abel import qemu
from abel.base.errors import AbelError
from abel.base.paths import build_directory
from abel.debian import packages
from abel.guest import copies, disks, job, shares
from abel.guest.network import DEVICES, HOST, Forward, Network, free_port
from abel.guest.standard_input import Input

Subparsers: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

MINIMUM_MEMORY_MIB = 32
MAXIMUM_SECONDS = 10**8


def cpu_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= qemu.MAXIMUM_CPUS:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to {qemu.MAXIMUM_CPUS}")
    return int(text)


def core_counts(text: str) -> list[int]:
    return sorted({cpu_count(word.strip()) for word in text.split(",")})


def memory_size(text: str) -> int:
    """In MiB, which is also the unit of a bare number, as in QEMU."""
    found = re.fullmatch(r"(\d{1,12}(?:\.\d+)?)(?:([MGT])(?:i?B)?)?", text, re.IGNORECASE)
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


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return int(text)


def path_name(text: str) -> str:
    """An unset variable in a script must not come to mean the working directory."""
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return text


def variable(text: str) -> tuple[str, str]:
    name, has_value, value = text.partition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME or NAME=VALUE")
    if not has_value and name not in os.environ:
        raise argparse.ArgumentTypeError(f"{name!r} is not set here: give NAME=VALUE")
    return name, value if has_value else os.environ[name]


def port_forward(text: str) -> Forward:
    found = re.fullmatch(r"(\d+):(\d+)", text)
    if not found or not all(0 < int(port) < 1 << 16 for port in found.groups()):
        raise argparse.ArgumentTypeError(f"{text!r} is not two ports such as 8080:80")
    return Forward(int(found[1]), int(found[2]))


def add_selection(parser: argparse.ArgumentParser, names: Iterable[str], metavar: str) -> None:
    """Adds --only and --kernel."""
    parser.add_argument(
        "--only",
        action="append",
        choices=list(dict.fromkeys(names)),
        metavar=metavar,
        help="run just this one of %(choices)s; may be repeated",
    )
    parser.add_argument("--kernel", choices=qemu.KERNELS, help="leave out the other kernel")


def add_core_counts(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--cores",
        type=core_counts,
        metavar="N,N,...",
        help=f"numbers of cores (default: {default})",
    )


def add_results_directory(parser: argparse.ArgumentParser, name: str) -> None:
    parser.add_argument(
        "--output",
        type=path_name,
        metavar="DIRECTORY",
        help=f"where to write the results (default: build/{name})",
    )


def results_directory(arguments: argparse.Namespace, name: str) -> Path:
    """Call this before the work, so that none is lost to a bad path."""
    directory = Path(arguments.output) if arguments.output else build_directory() / name
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise AbelError(f"cannot write results in {directory}: {error.strerror}") from error
    return directory


def add_machine_options(parser: argparse.ArgumentParser, cpus: int = 2) -> None:
    """Adds --cpus, --memory and the options of the guest."""
    parser.add_argument(
        "--cpus", type=cpu_count, default=cpus, metavar="N", help="vCPUs (default: %(default)s)"
    )
    parser.add_argument(
        "--memory", type=memory_size, default="1G", metavar="SIZE", help="RAM (default: 1G)"
    )
    add_guest_options(parser)
    _add_disk_options(parser)


def _add_disk_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--disk",
        type=path_name,
        action="append",
        default=[],
        metavar="IMAGE",
        help=f"mount an ext4 image at {disks.MOUNT_POINT}, and unmount it at the end",
    )
    parser.add_argument(
        "--raw-disk",
        type=path_name,
        action="append",
        default=[],
        metavar="IMAGE",
        help="attach any image without mounting it; may be repeated",
    )
    parser.add_argument("--disk-bus", choices=disks.BUSES, help=f"(default: {disks.SAFEST_BUS})")


def disks_from(arguments: argparse.Namespace) -> Sequence[disks.Disk]:
    if len(arguments.disk) > 1:
        raise AbelError("only one --disk is mounted: attach the others with --raw-disk")
    if arguments.disk_bus and not arguments.disk + arguments.raw_disk:
        raise AbelError("--disk-bus needs --disk or --raw-disk")
    bus = arguments.disk_bus or disks.SAFEST_BUS
    mounted = [disks.Disk(Path(image), bus) for image in arguments.disk]
    return disks.checked(mounted + [disks.Disk(Path(raw), bus, None) for raw in arguments.raw_disk])


def add_guest_options(parser: argparse.ArgumentParser) -> None:
    """Adds --linux, and the options for the guest's files."""
    parser.add_argument("--linux", action="store_true", help="boot Linux instead of Abel")
    add_file_options(parser)


def add_file_options(parser: argparse.ArgumentParser) -> None:
    """Adds those that `files_from` and `shares_from` read."""
    parser.add_argument(
        "--copy",
        type=lambda text: Path(path_name(text)),
        action="append",
        default=[],
        metavar="HOST_PATH",
        help="put a file or directory in the guest's working directory, /root, with any shared "
        "libraries that its programs need; may be repeated",
    )
    parser.add_argument(
        "--share",
        type=lambda text: shares.Share(Path(path_name(text))),
        action="append",
        default=[],
        metavar="FOLDER",
        help="show a folder of the host in /root, live and writable; may be repeated",
    )
    parser.add_argument(
        "--share-ro",
        type=lambda text: shares.Share(Path(path_name(text)), read_only=True),
        action="append",
        dest="share",
        metavar="FOLDER",
        help="the same, but read-only",
    )
    parser.add_argument(
        "--package",
        action="append",
        default=[],
        metavar="NAME",
        help="unpack a Debian package, and those that it needs, in the guest; may be repeated",
    )
    parser.add_argument(
        "--env",
        type=variable,
        action="append",
        default=[],
        metavar="NAME[=VALUE]",
        help="set a variable in the guest, by default to its value here; may be repeated",
    )


def add_kvm_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--kvm", action="store_true", help="use KVM instead of emulation")


def add_sanitized_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--sanitized", action="store_true", help="use the kernel that `make sanitized` built"
    )


def add_build_options(parser: argparse.ArgumentParser) -> None:
    """Adds --dev and --sanitized."""
    builds = parser.add_mutually_exclusive_group()
    builds.add_argument("--dev", action="store_true", help="use the kernel that `make dev` built")
    add_sanitized_option(builds)


def add_sockets_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--sockets",
        type=cpu_count,
        default=1,
        metavar="N",
        help="share the vCPUs and the memory among this many NUMA nodes (default: 1)",
    )


def add_network_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--nic",
        choices=DEVICES,
        help=f"give the guest a network card (default: none, or {Network.card} with --forward)",
    )
    parser.add_argument(
        "--forward",
        type=port_forward,
        action="append",
        default=[],
        metavar="HOST:GUEST",
        help=f"connect a TCP port of {HOST} to a port of the guest; may be repeated",
    )


def add_gdb_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--gdb", action="store_true", help="wait for `abel gdb` before booting")


def kernel_from(arguments: argparse.Namespace) -> qemu.Kernel:
    return "linux" if arguments.linux else "abel"


def machine_from(arguments: argparse.Namespace) -> qemu.Machine:
    return qemu.Machine(
        kernel_from(arguments),
        arguments.cpus,
        arguments.memory,
        disks=disks_from(arguments),
        stdin=Input.of_process(),
        shares=shares_from(arguments),
    )


def with_chosen_build(machine: qemu.Machine, arguments: argparse.Namespace) -> qemu.Machine:
    if arguments.dev and machine.kernel == "linux":
        raise AbelError("--dev is a build of Abel: give it or --linux, not both")
    return replace(machine, dev=arguments.dev, sanitized=arguments.sanitized)


def network_from(arguments: argparse.Namespace) -> Network | None:
    if not arguments.nic and not arguments.forward:
        return None
    for forward in arguments.forward:
        free_port(forward.host_port)
    return Network(arguments.nic or Network.card, arguments.forward)


def shares_from(arguments: argparse.Namespace) -> list[shares.Share]:
    return shares.checked(arguments.share)


def files_from(arguments: argparse.Namespace) -> job.Files:
    shared = shares_from(arguments)
    locale = {"LANG": packages.LOCALE} if arguments.package else {}
    return {
        **shares.libraries_for(getattr(arguments, "command", []), shared),
        **copies.files_for(arguments.copy, [share.folder for share in shared]),
        **packages.ready_to_use(arguments.package),
        **job.environment(locale | dict(arguments.env)),
    }


def add_command(parser: argparse.ArgumentParser) -> None:
    # REMAINDER, because with "+" argparse may drop a "--" that belongs to the command.
    parser.add_argument("command", nargs=argparse.REMAINDER, help="a program and its arguments")


def command_from(arguments: argparse.Namespace) -> list[str]:
    words: list[str] = arguments.command
    command = words[1:] if words[:1] == ["--"] else words
    if not command:
        raise AbelError("no command to run: give one after --")
    return command
