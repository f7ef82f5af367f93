"""Queues, interrupts and offloads, against this host's own TCP across a tap."""

import hashlib
import random
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from abel.guest import network

from . import tap
from .packets import IPV4, TCP, checksum

pytestmark = pytest.mark.abel
PORT = 7
ROUND_TRIPS = 30


@pytest.fixture
def serve_on_tap(stack, boot):
    """Boots a guest that runs a program for each connection."""
    stack.enter_context(tap.private_network())

    def start(program, card, cpus, queues=1, properties=""):
        shell = boot(cpus=cpus, **tap.plug(card, queues, properties))
        shell.run(f"nc -ll -p {PORT} -e {program} &")
        shell.await_port(PORT)
        return shell

    return start


def interrupts_during_round_trips(own_port, cpus):
    """For each core. Frames that one core hands to another interrupt both."""
    with socket.create_connection((tap.GUEST, PORT), 60, (tap.HOST, own_port)) as connection:
        replies = connection.makefile("rb")

        def ask(command):
            connection.sendall(command + b"\n")
            return replies.readline()

        def counts():
            text = ask(b"grep '^ *[0-9]*:' /proc/interrupts | tr '\\n' ';'; echo")
            rows = [row.split()[1 : 1 + cpus] for row in text.split(b";")[:-1]]
            return [sum(map(int, column)) for column in zip(*rows, strict=True)]

        before = counts()
        for _ in range(ROUND_TRIPS):
            assert ask(b"echo") == b"\n"
        return [now - earlier for now, earlier in zip(counts(), before, strict=True)]


@pytest.mark.parametrize(
    ("card", "cpus", "tap_queues", "properties"),
    [
        ("virtio-net", 3, 4, "rss=on"),
        ("virtio-net", 3, 3, "rss=off"),
        ("e1000e", 2, 1, ""),
        ("e1000", 1, 1, ""),
    ],
)
def test_connection_interrupts_one_core(serve_on_tap, card, cpus, tap_queues, properties):
    shell = serve_on_tap("sh", card, cpus, tap_queues, properties)
    assert f"{cpus} queue{'s' * (cpus > 1)}, with interrupts" in shell.run("dmesg | grep eth0")
    used = set()
    for own_port in random.Random(1).sample(range(2000, 30000), 4 * cpus):
        counts = interrupts_during_round_trips(own_port, cpus)
        assert max(counts) > 0
        assert sum(counts) - max(counts) <= max(counts) / 4, counts
        used.add(counts.index(max(counts)))
    assert len(used) == cpus


def assert_echoes(address, seed):
    data = random.Random(seed).randbytes(500_000)
    with socket.create_connection((address, PORT), 60) as connection, ThreadPoolExecutor() as pool:
        received = pool.submit(connection.makefile("rb").read)
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        assert hashlib.md5(received.result()).digest() == hashlib.md5(data).digest()


@pytest.mark.parametrize(
    ("card", "tap_queues", "properties"),
    [
        ("virtio-net", 2, "rss=on"),
        *((card, 1, "") for card in network.DEVICES if card != "virtio-net"),
        *(
            pytest.param("virtio-net", 1, properties, marks=pytest.mark.exhaustive)
            for properties in ("event_idx=off", "host_tso4=off", "vectors=0")
        ),
    ],
)
def test_streams_with_fewer_queues_than_cores(serve_on_tap, card, tap_queues, properties):
    serve_on_tap("cat", card, 3, tap_queues, properties)
    addresses = [tap.GUEST, tap.GUEST, *[tap.GUEST_IPV6] * tap.has_ipv6()]
    with ThreadPoolExecutor() as pool:
        list(pool.map(assert_echoes, addresses, range(3)))


def test_long_segments_are_fit_to_be_divided(serve_on_tap):
    """The host takes them whole and trusts their checksums, so nothing else looks at these."""
    shell = serve_on_tap("cat file", "virtio-net", 1)
    digest = shell.run("head -c 300000 /dev/urandom | tee file | md5sum").split()[0]
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        listener.bind((tap.NAME, IPV4))
        with socket.create_connection((tap.GUEST, PORT), 60) as connection:
            assert hashlib.md5(connection.makefile("rb").read()).hexdigest() == digest
        while len(packet := listener.recv(1 << 16, socket.MSG_DONTWAIT)) <= 1500:
            pass
    assert checksum(packet[:20]) == b"\0\0"
    assert int.from_bytes(packet[2:4], "big") == len(packet)
    pseudo_header = packet[12:20] + struct.pack("!HH", TCP, len(packet) - 20)
    assert bytes(~byte & 0xFF for byte in checksum(pseudo_header)) == packet[36:38]


def test_idle_connection_has_nothing_to_send(serve_on_tap):
    shell = serve_on_tap("cat", "virtio-net", 1)
    with socket.create_connection((tap.GUEST, PORT), 60) as connection:
        connection.sendall(b"x")
        assert connection.recv(1) == b"x"
        shell.run("until netstat -tn | grep -q '^tcp  *0  *0 .*ESTABLISHED'; do usleep 10000; done")


def test_answer_to_dhcp_may_have_its_checksum_undone(serve_on_tap):
    """The host leaves it so, when the card's user takes the card's word."""
    shell = serve_on_tap("true", "virtio-net", 2)
    shell.run("timeout 60 guesttest --program print_datagram 68 >heard &")
    shell.await_port(68)
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.sendto(b"offer", (tap.GUEST, 68))
    assert shell.run("wait $! && cat heard").startswith(f"offer from {tap.HOST}:")
