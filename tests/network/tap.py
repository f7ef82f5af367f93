"""A tap in a network namespace of its own, where this host's TCP meets a guest's and no other."""

import ctypes
import fcntl
import os
import struct
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from abel.guest import network

HOST, GUEST, NETMASK = "192.0.2.1", "192.0.2.2", "255.255.255.0"
NAME = "tap0"
GUEST_IPV6 = f"fe80::5054:ff:fe12:3456%{NAME}"  # from the hardware address that QEMU gives

CLONE_NEWNET = 0x40000000
TUNSETIFF, TUNSETPERSIST = 0x400454CA, 0x400454CB
IFF_TAP, IFF_MULTI_QUEUE = 0x2, 0x100

_libc = ctypes.CDLL(None, use_errno=True)


@contextmanager
def private_network():
    """Moves this thread there, with the threads and processes that it goes on to start."""
    with Path("/proc/thread-self/ns/net").open("rb") as home:
        if _libc.unshare(CLONE_NEWNET) < 0:
            pytest.skip(f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
        try:
            yield
        finally:
            assert _libc.setns(home.fileno(), CLONE_NEWNET) == 0


def has_ipv6():
    return Path("/proc/net/if_inet6").exists()


def plug(card, queues=1, properties=""):
    """Makes the tap, inside `private_network`. Returns the fields of a Machine that is on it."""
    flags = IFF_TAP | IFF_MULTI_QUEUE * (queues > 1)
    try:
        with Path("/dev/net/tun").open("r+b", buffering=0) as device:
            fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", NAME.encode(), flags))
            fcntl.ioctl(device, TUNSETPERSIST, 1)
    except OSError as error:
        pytest.skip(f"cannot make a tap: {error}")
    with suppress(OSError):  # or the host's IPv6 address is of no use for its first seconds
        Path(f"/proc/sys/net/ipv6/conf/{NAME}/accept_dad").write_text("0")
    subprocess.run(["busybox", "ifconfig", NAME, HOST, "netmask", NETMASK, "up"], check=True)

    backend = f"tap,id=tap,ifname={NAME},script=no,downscript=no,vhost=off"
    device = f"{network.DEVICES[card]},netdev=tap,romfile={properties and ','}{properties}"
    if queues > 1:
        backend += f",queues={queues}"
        device += f",mq=on,vectors={2 * queues + 2}"
    return {
        "qemu_options": ["-netdev", backend, "-device", device],
        "kernel_options": [f"ip={GUEST}:::{NETMASK}"],
        "linux_modules": [network.Network(card).linux_module],
    }
