"""`abel image`: a boot image for a real machine."""

import argparse
import re
from pathlib import Path

from abel.base.errors import AbelError
from abel.base.paths import build_directory
from abel.cli import options
from abel.release.image import PXE_LOADERS, Contents, write_iso, write_netboot
from abel.release.menu import ENTRIES, Serial


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "image",
        help="make a boot image for a real machine",
        description="Write a GRUB image that boots by BIOS or UEFI, from a CD, a USB stick or a "
        "BMC's virtual media. With a COMMAND, the image runs that and then gives a shell.",
        usage="%(prog)s [options] [-- COMMAND [ARGUMENT ...]]",
    )
    parser.add_argument(
        "--script", type=Path, metavar="FILE", help="run this unattended, then power off"
    )
    parser.add_argument(
        "--serial",
        type=_serial,
        metavar="ttySN[,SPEED]",
        help="the serial console (default: the one that the firmware names, or ttyS0,115200)",
    )
    parser.add_argument(
        "--start",
        metavar="ENTRY",
        help=f"start this entry of the menu without waiting: {', '.join(ENTRIES)}",
    )
    parser.add_argument(
        "--boot-options",
        type=str.split,
        action="extend",
        default=[],
        metavar="OPTIONS",
        help="add these to the kernel's command line in every entry",
    )
    parser.add_argument("--netboot", action="store_true", help="write a tree for PXE instead")
    parser.add_argument(
        "--output", type=Path, metavar="PATH", help="default: build/abel.iso or build/netboot"
    )
    options.add_guest_options(parser)
    options.add_command(parser)
    parser.set_defaults(handler=_image)


def _serial(text: str) -> Serial:
    found = re.fullmatch(r"ttyS([0-3])(?:,([1-9]\d*))?", text)
    if not found or Serial.speed % int(found[2] or 1) != 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port and speed such as ttyS1,57600")
    return Serial(int(found[1]), int(found[2] or Serial.speed))


def _image(arguments: argparse.Namespace) -> int:
    if arguments.share:
        raise AbelError("a real machine has no host to share a folder with: use --copy")
    script = arguments.script.read_bytes() if arguments.script else None
    kernel = options.kernel_from(arguments)
    contents = Contents(
        kernel,
        options.files_from(arguments),
        script,
        arguments.serial,
        options.command_from(arguments) if arguments.command else (),
        arguments.start,
        arguments.boot_options,
    )
    write, name = (write_netboot, "netboot") if arguments.netboot else (write_iso, f"{kernel}.iso")
    output = arguments.output or build_directory() / name
    output.parent.mkdir(parents=True, exist_ok=True)
    write(contents, output)
    print(f"Wrote {output}")
    if arguments.netboot:
        print(
            "Serve it by TFTP. The boot file is {bios}, or {uefi} for UEFI.".format(**PXE_LOADERS)
        )
    return 0
