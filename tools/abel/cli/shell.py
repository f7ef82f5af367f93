"""`abel shell`: an interactive shell on the guest's serial line."""

import argparse
import sys
from dataclasses import replace

from abel import qemu
from abel.base.errors import AbelError
from abel.cli import options
from abel.debug import gdb


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser("shell", help="boot into an interactive shell")
    options.add_machine_options(parser)
    parser.add_argument(
        "--root",
        action="store_true",
        help="make the --disk the root, and run its own /sbin/init",
    )
    options.add_sockets_option(parser)
    options.add_kvm_option(parser)
    options.add_build_options(parser)
    options.add_network_options(parser)
    options.add_gdb_option(parser)
    parser.set_defaults(handler=_shell)


def _shell(arguments: argparse.Namespace) -> int:
    machine = replace(
        options.with_chosen_build(options.machine_from(arguments), arguments),
        sockets=arguments.sockets,
        kvm=arguments.kvm,
        network=options.network_from(arguments),
    )
    if arguments.gdb:
        machine = gdb.waiting_for_gdb(machine)
    if arguments.root:
        if (
            not arguments.disk
            or arguments.copy
            or arguments.package
            or arguments.share
            or arguments.env
        ):
            raise AbelError("--root needs a --disk, and the guest then has only that disk's files")
        machine = qemu.with_root_on_disk(machine)
    ending = "poweroff" if arguments.root else "exit"
    print(f"Type {ending} to power off, or Ctrl-A then X to end QEMU at once.", file=sys.stderr)
    return qemu.interact(machine, options.files_from(arguments))
