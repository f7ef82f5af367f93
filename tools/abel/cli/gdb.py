"""`abel gdb`: attaches to a machine that was started with --gdb."""

import argparse

from abel import qemu
from abel.cli import options
from abel.debug import gdb


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "gdb",
        help="attach gdb to a machine that was started with --gdb",
        description="Attach gdb, with the kernel's symbols and the helpers that `help abel` lists.",
        usage="%(prog)s [--dev | --sanitized] [-- GDB_ARGUMENT ...]",
    )
    options.add_build_options(parser)
    parser.add_argument("arguments", nargs="*", metavar="GDB_ARGUMENT")
    parser.set_defaults(handler=_attach)


def _attach(arguments: argparse.Namespace) -> int:
    gdb.attach(options.with_chosen_build(qemu.Machine(), arguments), arguments.arguments)
