"""A guest's network card, on QEMU's user network.

The guest can reach nothing. The host reaches it through forwards, which listen on 127.0.0.1 only.
"""

import argparse
import os
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass

from abel.errors import AbelError

DEVICES = {"virtio-net": "virtio-net-pci", "e1000": "e1000", "e1000e": "e1000e"}
HOST = "127.0.0.1"


def free_port(wanted: int = 0) -> int:
    """Raises if the wanted port of the host is in use. Zero asks for any."""
    try:
        with socket.create_server((HOST, wanted)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise AbelError(f"cannot forward from {HOST}:{wanted}: {reason}") from error


@dataclass(frozen=True)
class Forward:
    """For TCP. A restricted network would drop the guest's answers to UDP."""

    host_port: int
    guest_port: int


@dataclass(frozen=True)
class Network:
    card: str = "virtio-net"
    forwards: Sequence[Forward] = ()
    boot_option: str = "ip=dhcp"  # which waits for the address before init starts

    def qemu_options(self) -> list[str]:
        rules = [f"hostfwd=tcp:{HOST}:{f.host_port}-:{f.guest_port}" for f in self.forwards]
        return [
            *("-netdev", ",".join(["user,id=uplink,restrict=on,ipv6=off", *rules])),
            *("-device", f"{DEVICES[self.card]},netdev=uplink,romfile="),
        ]


def _forward(text: str) -> Forward:
    found = re.fullmatch(r"(\d+):(\d+)", text)
    if not found or not all(0 < int(port) < 1 << 16 for port in found.groups()):
        raise argparse.ArgumentTypeError(f"{text!r} is not two ports such as 8080:80")
    return Forward(int(found[1]), int(found[2]))


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--nic",
        choices=DEVICES,
        help=f"give the guest a network card (default: none, or {Network.card} with --forward)",
    )
    parser.add_argument(
        "--forward",
        type=_forward,
        action="append",
        default=[],
        metavar="HOST:GUEST",
        help=f"connect a TCP port of {HOST} to a port of the guest; may be repeated",
    )


def from_arguments(arguments: argparse.Namespace) -> Network | None:
    if not arguments.nic and not arguments.forward:
        return None
    if arguments.linux:
        raise AbelError(
            "--nic and --forward are for Abel: Debian's Linux has its drivers in modules"
        )
    for forward in arguments.forward:
        free_port(forward.host_port)
    return Network(arguments.nic or Network.card, arguments.forward)
