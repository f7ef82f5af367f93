"""IPv6 over a card: against packets that are built by hand, and between two guests."""

import random
import socket
import struct
import threading
from contextlib import suppress

import pytest

from .packets import (
    ACK,
    GUEST,
    IPV6,
    PEER,
    SYN,
    TCP,
    UDP,
    Cable,
    Peer,
    Segment,
    datagram,
    ethernet,
    mac_of,
    summed,
)
from .test_packets import damaged

pytestmark = pytest.mark.abel
HOP_BY_HOP, FRAGMENT, ICMP6, OPTIONS = 0, 44, 58, 60
ECHO_REQUEST, ECHO_REPLY, ROUTER_ADVERTISEMENT, SOLICITATION, ADVERTISEMENT = (
    128,
    129,
    134,
    135,
    136,
)
ROUTER, FAR_HOST = "fe80::1", "2001:db8:2::1"
OWN_ADDRESS = "2001:db8:1::c0ff:fe00:202"  # the advertised prefix, and the card's own number


def packed(address):
    return socket.inet_pton(socket.AF_INET6, address)


def ip6(protocol, body, source=FAR_HOST, to=OWN_ADDRESS):
    fields = struct.pack("!IHBB", 6 << 28, len(body), protocol, 255)
    return ethernet(IPV6, fields + packed(source) + packed(to) + body)


def transport6(protocol, body, source=FAR_HOST, to=OWN_ADDRESS):
    prefix = packed(source) + packed(to) + struct.pack("!II", len(body), protocol)
    return summed(body, {ICMP6: 2, TCP: 16, UDP: 6}[protocol], prefix)


def packet6(protocol, body, **addresses):
    return ip6(protocol, transport6(protocol, body, **addresses), **addresses)


def router_advertisement():
    prefix = struct.pack("!BBBBII4x", 3, 4, 64, 0xC0, 3600, 3600) + packed("2001:db8:1::")
    body = struct.pack("!BxHBBH8x", ROUTER_ADVERTISEMENT, 0, 64, 0, 1800)
    return body + b"\1\1" + mac_of(PEER) + prefix


class Router(Peer):
    def expect6(self, protocol, wanted=lambda body: True):
        """The body of the next such packet for the far host. It answers solicitations meanwhile."""
        while frame := self.receive():
            if frame[12:14] != IPV6.to_bytes(2, "big"):
                continue
            kind, source, body = (
                frame[20],
                socket.inet_ntop(socket.AF_INET6, frame[22:38]),
                frame[54:],
            )
            if kind == ICMP6 and body[0] == SOLICITATION and body[8:24] == packed(ROUTER):
                answer = struct.pack("!B3xB3x", ADVERTISEMENT, 0xE0) + packed(ROUTER)
                self.send(packet6(ICMP6, answer + b"\2\1" + mac_of(PEER), source=ROUTER, to=source))
            elif kind == protocol and frame[38:54] == packed(FAR_HOST) and wanted(body):
                assert frame[:6] == mac_of(PEER)
                assert body == transport6(protocol, body, OWN_ADDRESS, FAR_HOST)
                return body
        raise AssertionError("the guest has stopped")

    def ping(self):
        self.send(packet6(ICMP6, struct.pack("!B7x", ECHO_REQUEST) + b"are you there"))
        self.expect6(ICMP6, lambda body: body[0] == ECHO_REPLY and body[8:] == b"are you there")

    def handshake(self, port, extension=b""):
        segment = transport6(TCP, bytes(Segment(port, 7, 100, 0, SYN)))
        self.send(ip6(OPTIONS if extension else TCP, extension + segment))
        reply = self.expect6(TCP, lambda body: Segment.parse(body).port == port)
        assert Segment.parse(reply).flags == SYN | ACK


@pytest.fixture
def behind_router(boot_on_cable):
    def start(**changes):
        shell, cable = boot_on_cable(GUEST, cpus=3, **changes)
        shell.run("nc -ll -p 7 -e cat 2>/dev/null &")
        shell.await_port(7)
        router = Router(cable, 3)
        shell.run("until grep -q ^fe80 /proc/net/if_inet6; do usleep 50000; done")
        router.send(packet6(ICMP6, router_advertisement(), source=ROUTER, to="ff02::1"))
        shell.run("until grep -q ^2001 /proc/net/if_inet6; do usleep 50000; done")
        return shell, router

    return start


def test_router_gives_an_address_and_a_route(behind_router):
    shell, router = behind_router()
    assert f"{OWN_ADDRESS}/64" in shell.run("ip -6 addr")
    assert f"default via {ROUTER}" in shell.run("ip -6 route")
    router.ping()
    for port in range(1000, 1012):  # which reach every shard
        router.handshake(port)
        router.handshake(port + 100, extension=bytes([TCP, 0, 1, 4, 0, 0, 0, 0]))


def bad_frames(chance):
    data = chance.randbytes(chance.choice([0, 1, 8, 30, 500, 1400]))
    kind = chance.choice([1, 2, 3, 128, 130, 131, 133, SOLICITATION, ADVERTISEMENT, 137])
    protocol, body = chance.choice(
        [
            (
                TCP,
                bytes(Segment(chance.randrange(2000, 2010), 7, 0, 0, chance.randrange(32), data)),
            ),
            (UDP, datagram(9, 7, data)),
            (ICMP6, struct.pack("!B7x", kind) + packed(OWN_ADDRESS) + data),
            (ICMP6, struct.pack("!B7x", kind) + ip6(UDP, data, OWN_ADDRESS, FAR_HOST)[14:1200]),
        ]
    )
    source = chance.choice([FAR_HOST, FAR_HOST, "fe80::2", "::"])
    match chance.randrange(4):
        case 0:
            return [damaged(chance, packet6(protocol, body))]
        case 1:
            header = damaged(chance, bytes([protocol, 0, 1, 4, 0, 0, 0, 0]))
            return [
                ip6(chance.choice([HOP_BY_HOP, 43, OPTIONS]), header + transport6(protocol, body))
            ]
        case 2:
            whole, number = transport6(protocol, body), chance.randrange(4)
            cut = 8 * chance.randrange(len(whole) // 8 + 1)
            place = chance.choice([cut] * 3 + [0, 0xFFF8, chance.randrange(0x10000)])
            pieces = (1, whole[:cut]), (place, whole[cut:])
            return [
                ip6(FRAGMENT, struct.pack("!BxHI", protocol, at, number) + part)
                for at, part in pieces
            ]
        case _:
            return [packet6(protocol, damaged(chance, body).ljust(20), source=source)]


@pytest.mark.parametrize("rounds", [30, pytest.param(1500, marks=pytest.mark.exhaustive)])
def test_malformed_packets(behind_router, rounds):
    _, router = behind_router(sanitized=True)
    chance = random.Random(6)
    for _ in range(rounds):
        router.send(*(frame for _ in range(50) for frame in bad_frames(chance)))
        router.settle()
    router.ping()
    router.handshake(1000)


def test_two_guests(boot_on_cable):
    def relay(source, destination):
        with suppress(OSError):
            while frame := source.receive():
                destination.send(frame)

    server, first = boot_on_cable(GUEST, "e1000", cpus=2)
    client, second = boot_on_cable(PEER, cpus=3)
    cables = Cable(first), Cable(second)
    for ends in cables, cables[::-1]:
        threading.Thread(target=relay, args=ends, daemon=True).start()
    server.run("ifconfig eth0 add 2001:db8::2/64")
    client.run("ifconfig eth0 add 2001:db8::1/64")
    digest = server.run("head -c 1000000 /dev/urandom >file && httpd && md5sum <file")
    assert client.run("wget -q -O - http://[2001:db8::2]/file | md5sum") == digest
    client.run("ping6 -c 1 -s 5000 2001:db8::2")
    server.run("until grep -q ^fe80 /proc/net/if_inet6; do usleep 50000; done")
    client.run("until grep -q ^fe80 /proc/net/if_inet6; do usleep 50000; done")
    client.run("ping6 -c 1 fe80::c0ff:fe00:202%eth0")
    assert "Network is unreachable" in client.run("nc 2001:db8:9::1 80", 1)
    assert "Connection refused" in client.run("nc 2001:db8::2 81", 1)
