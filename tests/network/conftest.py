"""Guests with a network card. Each talks only to this process, over 127.0.0.1."""

import re
import socket
from contextlib import ExitStack, suppress
from dataclasses import replace

import pytest

from abel import qemu
from abel.guest import network

SECONDS_PER_COMMAND = 300
ONE_CORE = qemu.Machine(memory_mib=256)


class Shell:
    def __init__(self, guest):
        self.guest = guest
        guest.expect("# ")
        # On Linux, cat's sendfile would keep the pipe locked while it waited for the terminal.
        guest.send("stty -echo; echo '<'ready; dd bs=4k | sh\r")
        guest.expect("<ready\n")

    def start(self, line):
        self.guest.allow(SECONDS_PER_COMMAND)
        self.guest.send(f"echo '<'begin; {{ {line}\n}} </dev/null; echo '<'end $?\n")

    def finish(self, status=0):
        output, found = self.guest.expect(r"(?s)<begin\n(.*?)<end (\d+)\n").groups()
        assert int(found) == status, output
        return output.strip()

    def run(self, line, status=0):
        self.start(line)
        return self.finish(status)

    def await_port(self, port):
        self.run(f"until netstat -lntu | grep -q ':{port} '; do usleep 10000; done")

    def free_kib(self):
        """Once everything that was deferred has been freed."""
        self.run("echo 3 >/proc/sys/vm/drop_caches")
        return int(re.search(r"MemFree: +(\d+)", self.run("cat /proc/meminfo"))[1])


def show_last_words(guest):
    """For the report of a failure, in case there was a panic."""
    guest.allow(0.01)
    with suppress(qemu.GuestTimeoutError):
        guest.wait()
    print(guest.console[-3000:])


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def boot(stack):
    """Boots a machine that differs from the default in the ways given."""

    def boot_shell(**changes):
        guest = stack.enter_context(qemu.boot(replace(ONE_CORE, **changes)))
        stack.callback(show_last_words, guest)
        return Shell(guest)

    return boot_shell


@pytest.fixture
def forward():
    """A forward to a port of the guest, from any free port."""

    def to(guest_port):
        return network.Forward(network.free_port(), guest_port)

    return to


@pytest.fixture
def boot_on_cable(stack, boot):
    """Boots a guest with a static address. Also returns the cable: a socket that carries frames."""

    def boot_wired(address, card="virtio-net", **changes):
        with socket.create_server((network.HOST, 0)) as server:
            place = f"{network.HOST}:{server.getsockname()[1]}"
            mac = f"02:00:{socket.inet_aton(address).hex(':')}"
            shell = boot(
                qemu_options=[
                    *("-netdev", f"socket,id=cable,connect={place}"),
                    *("-device", f"{network.DEVICES[card]},netdev=cable,romfile=,mac={mac}"),
                ],
                kernel_options=[f"ip={address}:::255.255.255.0"],
                **changes,
            )
            cable = stack.enter_context(server.accept()[0])
        cable.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return shell, cable

    return boot_wired
