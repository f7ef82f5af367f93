"""`abel disk`: disk images for `abel run --disk`."""

import argparse
import re
from pathlib import Path

from abel.cli import options
from abel.guest import disks


def _size(text: str) -> int:
    found = re.fullmatch(r"(\d{1,12}(?:\.\d+)?)([KMGT])(?:i?B)?", text, re.IGNORECASE)
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 64M or 2G")
    size = int(float(found[1]) * (1 << 10 * (1 + "KMGT".index(found[2].upper()))))
    if size > 1 << 60:
        raise argparse.ArgumentTypeError(f"{text} is more than ext4 can hold")
    return size


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser("disk", help="make a disk image")
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    create = actions.add_parser(
        "create",
        help="make an ext4 image",
        description="Make a sparse ext4 image with mke2fs. An existing file is never replaced.",
    )
    create.add_argument("image", type=options.path_name, metavar="IMAGE")
    create.add_argument("size", type=_size, metavar="SIZE", help="such as 64M or 2G")
    create.add_argument(
        "--from",
        dest="source",
        type=options.path_name,
        metavar="FOLDER",
        help="fill it with a copy of this folder",
    )
    create.set_defaults(handler=_create)


def _create(arguments: argparse.Namespace) -> int:
    filling = ["-d", arguments.source] if arguments.source else []
    disks.create(Path(arguments.image), arguments.size, filling)
    return 0
