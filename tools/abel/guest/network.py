"""A guest's network card, on QEMU's user network.

The guest can reach nothing. The host reaches it through forwards, which listen on 127.0.0.1 only.
"""

import os
import socket
from collections.abc import Sequence
from dataclasses import dataclass

from abel.base.errors import AbelError

DEVICES = {"virtio-net": "virtio-net-pci", "e1000": "e1000", "e1000e": "e1000e"}
HOST = "127.0.0.1"
DHCP = "ip=dhcp"
# What QEMU's DHCP server would say. Debian's Linux cannot ask, so its init obeys this instead.
_LEASE = "ip=10.0.2.15:::255.255.255.0"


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
    boot_option: str = DHCP  # which waits for the address before init starts

    @property
    def linux_module(self) -> str:
        return self.card.replace("-", "_")

    def boot_option_for(self, kernel: str) -> str:
        return _LEASE if kernel == "linux" and self.boot_option == DHCP else self.boot_option

    def qemu_options(self) -> list[str]:
        rules = [f"hostfwd=tcp:{HOST}:{f.host_port}-:{f.guest_port}" for f in self.forwards]
        return [
            *("-netdev", ",".join(["user,id=uplink,restrict=on,ipv6=off", *rules])),
            *("-device", f"{DEVICES[self.card]},netdev=uplink,romfile="),
        ]
