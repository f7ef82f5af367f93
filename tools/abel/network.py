"""A guest's network card, on QEMU's user network.

The guest can reach nothing. The host reaches it through forwards, which listen on 127.0.0.1 only.
"""

import argparse
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass

from abel.errors import AbelError

DEVICES = {"virtio-net": "virtio-net-pci", "e1000": "e1000", "e1000e": "e1000e"}
HOST = "127.0.0.1"
_SOCKET_TYPES = {"tcp": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM}


@dataclass(frozen=True)
class Forward:
    host_port: int
    guest_port: int
    protocol: str = "tcp"

    def probe(self) -> int:
        """Raises unless the host's port is free. For port 0, returns the number of one that is."""
        with socket.socket(type=_SOCKET_TYPES[self.protocol]) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, self.protocol == "tcp")
            try:
                probe.bind((HOST, self.host_port))
            except OSError as error:
                place = f"{HOST}:{self.host_port}"
                raise AbelError(f"cannot forward from {place}: {error.strerror}") from error
            return int(probe.getsockname()[1])


@dataclass(frozen=True)
class Network:
    card: str = "virtio-net"
    forwards: Sequence[Forward] = ()
    boot_option: str = "ip=dhcp"  # which waits for the address before init starts

    def qemu_options(self) -> list[str]:
        rules = [
            f"hostfwd={f.protocol}:{HOST}:{f.host_port}-:{f.guest_port}" for f in self.forwards
        ]
        return [
            *("-netdev", ",".join(["user,id=uplink,restrict=on,ipv6=off", *rules])),
            *("-device", f"{DEVICES[self.card]},netdev=uplink,romfile="),
        ]


def _forward(text: str) -> Forward:
    found = re.fullmatch(r"(\d+):(\d+)(?:/(tcp|udp))?", text)
    if not found or not all(0 < int(port) < 1 << 16 for port in found.group(1, 2)):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not two ports such as 8080:80 or 5353:53/udp"
        )
    return Forward(int(found[1]), int(found[2]), found[3] or "tcp")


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
        metavar="HOST:GUEST[/udp]",
        help=f"connect a port of {HOST} to a port of the guest; may be repeated",
    )


def from_arguments(arguments: argparse.Namespace) -> Network | None:
    if not arguments.nic and not arguments.forward:
        return None
    if arguments.linux:
        raise AbelError(
            "--nic and --forward are for Abel: Debian's Linux has its drivers in modules"
        )
    for forward in arguments.forward:
        forward.probe()
    return Network(arguments.nic or Network.card, arguments.forward)
