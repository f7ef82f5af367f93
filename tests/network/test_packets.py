"""What a guest does with packets that are lost, late, forged or malformed."""

import random
import struct
import threading
from contextlib import suppress

import pytest

from abel.guest import network

from .packets import (
    ACK,
    FIN,
    GUEST,
    ICMP,
    MORE_FRAGMENTS,
    PEER,
    RST,
    SYN,
    TCP,
    UDP,
    Cable,
    Connection,
    Peer,
    Segment,
    arp,
    datagram,
    ip,
    packet,
    shard_of,
    summed,
    transport,
)

pytestmark = pytest.mark.abel
ECHO = 7
SHARDS = pytest.mark.parametrize("shards", [1, 2, 8])


@pytest.fixture
def echo_server(boot_on_cable):
    def start(card="virtio-net", shards=1, **changes):
        shell, cable = boot_on_cable(GUEST, card, cpus=shards, **changes)
        shell.run(
            f"nc -ll -p {ECHO} -e cat 2>/dev/null & guesttest --program echo_datagrams {ECHO} &"
        )
        shell.run(f'until [ "$(netstat -lntu | grep -c ":{ECHO} ")" = 2 ]; do usleep 10000; done')
        peer = Peer(cable, shards)
        peer.settle()
        return shell, peer

    return start


def assert_echoes(connection):
    connection.send(ACK, b"hello")
    assert connection.read(5) == b"hello"


def test_closed_ports(echo_server):
    _, peer = echo_server()
    connection = Connection(peer, 1000, 9)
    connection.send(SYN)
    assert connection.expect().flags == RST | ACK
    peer.send(packet(UDP, datagram(1000, 9, b"x")))
    assert peer.expect(ICMP)[:2] == b"\3\3"
    peer.send(packet(ICMP, b"\x08\0\0\0ping"))
    assert peer.expect(ICMP) == transport(ICMP, b"\0\0\0\0ping")


def test_largest_datagram(echo_server):
    _, peer = echo_server()
    chance = random.Random(1)
    data = chance.randbytes(65507)
    whole = transport(UDP, datagram(1000, ECHO, data))
    starts = range(0, len(whole), 1480)
    for start in chance.sample(starts, len(starts)):
        more = MORE_FRAGMENTS if start != starts[-1] else 0
        peer.send(ip(UDP, whole[start : start + 1480], fragment=start // 8 | more))
    assert peer.expect(UDP) == transport(UDP, datagram(ECHO, 1000, data), GUEST, PEER)


def test_nobody_outside_can_be_this_machine(echo_server):
    shell, peer = echo_server()
    shell.run("guesttest --program print_datagram 68 >heard &")
    shell.await_port(68)
    for addresses in {"source": "127.0.0.1"}, {"source": GUEST}, {"to": "127.0.0.1"}:
        peer.send(packet(UDP, datagram(67, 68, b"forged"), **addresses))
    peer.send(packet(UDP, datagram(67, 68, b"honest")))
    assert shell.run("wait $! && cat heard") == f"honest from {PEER}:67"


@SHARDS
def test_segments_out_of_order_and_lost(echo_server, shards):
    _, peer = echo_server(shards=shards)
    connection = Connection(peer, 1000, ECHO).open()
    connection.show(ACK, b"cdef", offset=2)
    connection.show(RST, offset=100)  # a guess, which is not believed
    connection.show(SYN)
    connection.show(ACK, b"abc")
    connection.sent += 6
    assert connection.expect(data=True).data == b"abcdef"  # and we do not acknowledge it
    assert connection.read(6) == b"abcdef"


def test_fragmented_segments_reach_their_shards(echo_server):
    _, peer = echo_server(shards=4)
    for port in {shard_of(port, ECHO, 4): port for port in range(1000, 1128)}.values():
        connection = Connection(peer, port, ECHO).open()
        whole = transport(TCP, bytes(connection.segment(ACK, b"in two pieces")))
        peer.send(ip(TCP, whole[24:], fragment=3), ip(TCP, whole[:24], fragment=MORE_FRAGMENTS))
        connection.sent += 13
        assert connection.read(13) == b"in two pieces"


def test_flood_on_one_shard_leaves_the_others_serving(echo_server):
    _, peer = echo_server(shards=4)
    ports = range(2000, 10000)
    flood = [
        packet(TCP, bytes(Segment(port, ECHO, 0, 0, SYN)))
        for port in ports
        if shard_of(port, ECHO, 4) == 3
    ]
    for shard in range(3):
        port = next(port for port in ports if shard_of(port, ECHO, 4) == shard)
        connection = Connection(peer, port, ECHO)
        connection.send(SYN)
        connection.received = connection.expect(SYN | ACK).sequence + 1
        peer.send(*flood)  # which would push out a half-open connection of the same shard
        connection.send(ACK)
        assert_echoes(connection)


def test_namesake_in_time_wait(echo_server):
    shell, peer = echo_server()
    shell.run("nc -ll -p 13 -e true &")
    shell.await_port(13)
    for _ in range(3):
        connection = Connection(peer, 1000, 13).open()
        connection.received = connection.expect(FIN).sequence + 1
        connection.send(FIN | ACK)


def test_flood_of_half_open_connections(echo_server):
    shell, peer = echo_server()
    free_before = shell.free_kib()
    for batch in range(2000, 7000, 100):
        for port in range(batch, batch + 100):
            Connection(peer, port, ECHO).send(SYN)
        peer.settle()
    assert free_before - shell.free_kib() < 512
    assert_echoes(Connection(peer, 1000, ECHO).open())


def test_connecting(boot_on_cable):
    shell, cable = boot_on_cable(GUEST)
    peer = Peer(cable)

    shell.start(f"nc {PEER} 80")
    opening = Connection(peer, 80, 0).expect(SYN)
    peer.send(
        packet(TCP, bytes(Segment(80, opening.source_port, 0, opening.sequence + 1, RST | ACK)))
    )
    assert "Connection refused" in shell.finish(1)

    shell.start(f"wget -q -O - http://{PEER}/")
    connection = Connection(peer, 80, 0).accept()
    assert connection.read(1).startswith(b"GET / ")
    connection.send(ACK | FIN, b"HTTP/1.0 200 OK\r\n\r\nhello")
    assert shell.finish() == "hello"

    shell.start(f"wget -q -O - http://{PEER}:81/")
    connection = Connection(peer, 81, 0).accept()
    connection.read(1)
    connection.send(RST)
    assert "Connection reset by peer" in shell.finish(1)

    assert "Network is unreachable" in shell.run("nc 198.51.100.1 80", 1)


@pytest.mark.parametrize("manner", ["idle", "sending"])
def test_peer_falls_silent(boot_on_cable, manner):
    shell, cable = boot_on_cable(GUEST)
    shell.start(f"guesttest --program expect_timeout {PEER} 80 {manner}")
    Connection(Peer(cable), 80, 0).accept().expect(RST)
    shell.finish()


def test_data_outlives_its_sender_behind_a_closed_window(boot_on_cable):
    shell, cable = boot_on_cable(GUEST)
    shell.run("nc -l -p 13 -e seq 10000 &")
    shell.await_port(13)
    connection = Connection(Peer(cable), 1000, 13).open(window=0)
    shell.run("wait")
    connection.send(ACK)
    expected = "".join(f"{number + 1}\n" for number in range(10000)).encode()
    assert connection.read(len(expected)) == expected


def test_datagram_that_is_refused(boot_on_cable):
    shell, cable = boot_on_cable(GUEST)
    peer = Peer(cable)
    shell.start(f"guesttest --program expect_refusal {PEER} 9")
    quoted = ip(UDP, peer.expect(UDP), source=GUEST, to=PEER)[14:42]
    peer.send(packet(ICMP, b"\3\3" + bytes(6) + quoted))
    shell.finish()


def damaged(chance, data):
    data = bytearray(data)
    for _ in range(chance.choice([0, 1, 1, 2, 8])):
        data[chance.randrange(min(len(data), 64))] = chance.choice([0, 0xFF, chance.randrange(256)])
    return bytes(data[: chance.choice([len(data)] * 3 + [chance.randrange(len(data)) + 1])])


def odd_fields(chance):
    sizes = [b"\2\4\0\0", b"\2\4\0\1", b"\2\4\5\xb4", b"\3\3\xff\1"]
    options = chance.choice([b"", *sizes, chance.randbytes(4 * chance.randrange(11))])
    return {"options": options, "window": chance.choice([0, 1, 5, 0xFFFF, 0xFFFF])}


def bad_frames(chance, connection):
    """Mostly with good checksums, so that they get past the first test."""
    data = chance.randbytes(chance.choice([0, 1, 30, 500, 1400]))
    flags = chance.choice([ACK] * 30 + [ACK | FIN, ACK | 32, SYN, chance.randrange(256)])
    offset = chance.choice([0, 0, 0, -1, 1, chance.randrange(-3000, 70000), 2**31 - len(data) // 2])
    offset = chance.choice([offset] * 9 + [connection.window - chance.randrange(2000)])
    segment = connection.segment(flags, data, offset, **odd_fields(chance))
    segment.acknowledged += chance.choice([0, 0, 1, -1, len(data), 2**31])
    protocol, body = chance.choice(
        [(TCP, bytes(segment))] * 3
        + [(UDP, datagram(67, chance.choice([0, ECHO, 68]), data))]
        + [(ICMP, struct.pack("!BB6x", chance.choice([3, 5, 8]), 3) + data)]
    )
    match chance.randrange(6):
        case 0:
            return [damaged(chance, chance.choice([arp(1), arp(2), packet(protocol, body)]))]
        case 1:
            frame = packet(protocol, body)
            header = damaged(chance, frame[14:34]).ljust(20)
            return [frame[:14] + summed(header, 10) + frame[34:]]
        case 2:
            whole, number = transport(protocol, body), chance.randrange(4)
            cut = 8 * chance.randrange(len(whole) // 8 + 1)
            place = chance.choice([cut // 8] * 3 + [0, 0x1FFF, chance.randrange(0x4000)])
            first = ip(protocol, whole[:cut], fragment=MORE_FRAGMENTS, number=number)
            return [first, ip(protocol, whole[cut:], fragment=place, number=number)]
        case _:
            return [packet(protocol, damaged(chance, body))]


@pytest.mark.parametrize(("card", "shards"), list(zip(network.DEVICES, [8, 1, 2], strict=True)))
@pytest.mark.parametrize(
    ("sanitized", "rounds"),
    [
        (True, 15),
        (False, 15),
        *(pytest.param(checks, 400, marks=pytest.mark.exhaustive) for checks in (True, False)),
    ],
)
def test_malformed_packets(echo_server, card, shards, sanitized, rounds):
    shell, peer = echo_server(card, shards, sanitized=sanitized)
    bystander = Connection(peer, 999, ECHO).open()
    assert_echoes(bystander)
    free_before = shell.free_kib()
    chance = random.Random(card)
    for port in range(1000, 1000 + rounds):
        victim = Connection(peer, port, ECHO).open(**odd_fields(chance))
        for _ in range(10):
            peer.send(*(frame for _ in range(10) for frame in bad_frames(chance, victim)))
            peer.send(bytes(chance.choice([1, 13, 1515, 9000])), arp(2))
            victim.catch_up()
        victim.show(SYN)  # the answer says which reset will be believed
        victim.catch_up()
        victim.send(RST)
    assert_echoes(bystander)
    assert_echoes(Connection(peer, 998, ECHO).open())
    shell.run("ifconfig eth0 0.0.0.0")  # which ends the connections that missed their reset
    shell.run("while pidof cat; do usleep 10000; done")
    if not sanitized:  # which holds freed memory back
        assert free_before - shell.free_kib() < 1024  # fragments stay for some seconds


@pytest.mark.parametrize("shards", [(1, 2), (8, 1)], ids=str)
def test_two_guests_on_a_bad_cable(boot_on_cable, shards):
    def relay(source, destination, chance):
        late = []
        with suppress(OSError):
            while frame := source.receive():
                match chance.randrange(100):
                    case 0:
                        pass
                    case 1:
                        late.append(frame)
                    case 2:
                        destination.send(frame, frame)
                    case 3:
                        destination.send(frame[:-1] + bytes([frame[-1] ^ 1]))
                    case _:
                        destination.send(frame, *late)
                        late.clear()

    server, first = boot_on_cable(GUEST, "e1000e", cpus=shards[0], sanitized=True)
    client, second = boot_on_cable(PEER, cpus=shards[1], sanitized=True)
    cables = Cable(first), Cable(second)
    for seed, ends in enumerate([cables, cables[::-1]]):
        threading.Thread(target=relay, args=(*ends, random.Random(seed)), daemon=True).start()
    digest = server.run("head -c 1000000 /dev/urandom >file && httpd && md5sum <file")
    assert client.run(f"wget -q -O - http://{GUEST}/file | md5sum") == digest
