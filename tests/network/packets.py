"""A host at the far end of a guest's cable, which builds every packet by hand."""

import socket
import struct
import time
from dataclasses import dataclass

GUEST, PEER = "192.0.2.2", "192.0.2.1"
IPV4, ARP, IPV6 = 0x800, 0x806, 0x86DD
ICMP, TCP, UDP = 1, 6, 17
FIN, SYN, RST, ACK = 1, 2, 4, 16
MORE_FRAGMENTS = 0x2000


def mac_of(address):
    return b"\2\0" + socket.inet_aton(address)


def checksum(data):
    total = int.from_bytes(data + b"\0" * (len(data) % 2), "big")
    return (0xFFFF - (total % 0xFFFF or 0xFFFF)).to_bytes(2, "big")


def summed(data, offset, prefix=b""):
    """With the checksum that belongs at `offset`."""
    before, after = data[:offset], data[offset + 2 :]
    return before + checksum(prefix + before + b"\0\0" + after) + after


def ethernet(kind, body):
    return mac_of(GUEST) + mac_of(PEER) + struct.pack("!H", kind) + body


def ip(protocol, body, source=PEER, to=GUEST, fragment=0, number=0):
    fields = struct.pack("!BBHHHBBH", 0x45, 0, 20 + len(body), number, fragment, 64, protocol, 0)
    return ethernet(
        IPV4, summed(fields + socket.inet_aton(source) + socket.inet_aton(to), 10) + body
    )


def transport(protocol, body, source=PEER, to=GUEST):
    """Fills in the checksum."""
    addresses = socket.inet_aton(source) + socket.inet_aton(to)
    prefix = b"" if protocol == ICMP else addresses + struct.pack("!HH", protocol, len(body))
    return summed(body, {ICMP: 2, TCP: 16, UDP: 6}[protocol], prefix)


def packet(protocol, body, **addresses):
    return ip(protocol, transport(protocol, body, **addresses), **addresses)


def datagram(source_port, port, data):
    return struct.pack("!HHHH", source_port, port, 8 + len(data), 0) + data


def arp(operation):
    pairs = b"".join(mac_of(address) + socket.inet_aton(address) for address in (PEER, GUEST))
    return ethernet(ARP, struct.pack("!HHBBH", 1, IPV4, 6, 4, operation) + pairs)


def shard_of(own_port, port, shards):
    """By the Toeplitz hash, as cards define it, with the kernel's key."""
    flow = socket.inet_aton(PEER) + socket.inet_aton(GUEST) + struct.pack("!HH", own_port, port)
    bits, key, digest = int.from_bytes(flow, "big"), int("1566" * 8, 16), 0
    for index in range(96):
        if bits >> 95 - index & 1:
            digest ^= key >> 96 - index
    return digest % 128 % shards


@dataclass
class Segment:
    source_port: int
    port: int
    sequence: int
    acknowledged: int
    flags: int
    data: bytes = b""
    window: int = 0xFFFF
    options: bytes = b""

    def __bytes__(self):
        numbers = self.sequence % 2**32, self.acknowledged % 2**32
        size = 20 + len(self.options)
        fields = self.source_port, self.port, *numbers, size << 2, self.flags, self.window
        return struct.pack("!HHIIBBH4x", *fields) + self.options + self.data

    @classmethod
    def parse(cls, body):
        *fields, size, flags, window = struct.unpack_from("!HHIIBBH", body)
        return cls(*fields, flags, body[size >> 2 :], window)


class Cable:
    """Frames on one of QEMU's sockets."""

    def __init__(self, connection):
        connection.settimeout(120)
        self._connection, self._input = connection, connection.makefile("rb")

    def send(self, *frames):
        self._connection.sendall(b"".join(struct.pack("!I", len(f)) + f for f in frames))

    def receive(self):
        """Empty once the guest has gone."""
        return self._input.read(int.from_bytes(self._input.read(4), "big"))


class Peer(Cable):
    def __init__(self, connection, shards=1):
        super().__init__(connection)
        self._probes = {shard_of(port, 1, shards): port for port in range(128, 256)}

    def packets(self):
        """Yields the guest's packets as (protocol, body), and answers ARP meanwhile."""
        body = b""
        while frame := self.receive():
            if frame[12:14] == ARP.to_bytes(2, "big"):
                self.send(arp(2))
            if frame[12:14] != IPV4.to_bytes(2, "big"):
                continue
            size, _, fragment = struct.unpack_from("!HHH", frame, 16)
            assert checksum(frame[14:34]) == b"\0\0"
            body = body[: 8 * (fragment & 0x1FFF)] + frame[34 : 14 + size]
            if not fragment & MORE_FRAGMENTS:
                yield frame[23], body
        raise AssertionError("the guest has stopped")

    def expect(self, protocol):
        return next(body for kind, body in self.packets() if kind == protocol)

    def settle(self):
        """Returns all that the guest sends before each of its shards has answered a stray ACK."""
        awaited = set(self._probes.values())
        self.send(*(packet(TCP, bytes(Segment(port, 1, 0, 0, ACK))) for port in awaited))
        earlier, packets = [], self.packets()
        while awaited:
            protocol, body = next(packets)
            if protocol == TCP and (reply := Segment.parse(body)).source_port == 1:
                awaited.discard(reply.port)
            else:
                earlier.append((protocol, body))
        return earlier


class Connection:
    """Our end of a TCP connection."""

    def __init__(self, peer, own_port, port):
        self.peer, self.own_port, self.port = peer, own_port, port
        self.sent, self.received = 2**32 - 3, 0  # our numbers soon wrap around
        self.window = 0xFFFF

    def segment(self, flags, data=b"", offset=0, **fields):
        numbers = self.sent + offset, self.received
        return Segment(self.own_port, self.port, *numbers, flags, data, **fields)

    def show(self, *arguments, **fields):
        """Sends a segment without counting it as sent."""
        self.peer.send(packet(TCP, bytes(self.segment(*arguments, **fields))))

    def send(self, flags, data=b"", **fields):
        self.show(flags, data, **fields)
        self.sent += len(data) + bool(flags & (SYN | FIN))

    def expect(self, flags=0, data=False):
        while True:
            segment = Segment.parse(self.peer.expect(TCP))
            matches = segment.flags & flags == flags and (segment.data or not data)
            if segment.port == self.own_port and matches:
                return segment

    def open(self, **fields):
        """Like any client, it repeats a SYN, which is dropped while the backlog is full."""
        sent = self.sent
        for _ in range(1000):
            self.sent = sent
            self.send(SYN, **fields)
            for protocol, body in self.peer.settle():
                reply = Segment.parse(body) if protocol == TCP else None
                if reply and reply.port == self.own_port and reply.flags & (SYN | ACK) == SYN | ACK:
                    self.received = reply.sequence + 1
                    self.send(ACK, **fields)
                    return self
            time.sleep(0.05)
        raise TimeoutError("no answer to a SYN")

    def accept(self):
        opening = self.expect(SYN)
        self.port, self.received = opening.source_port, opening.sequence + 1
        self.send(SYN | ACK)
        return self

    def catch_up(self):
        """Believes whatever the guest last said."""
        for protocol, body in self.peer.settle():
            if protocol == TCP and (reply := Segment.parse(body)).port == self.own_port:
                self.sent, self.window = reply.acknowledged, reply.window
                self.received = reply.sequence + len(reply.data)

    def read(self, size):
        data = b""
        while len(data) < size:
            segment = self.expect(data=True)
            fresh = segment.data[(self.received - segment.sequence) % 2**32 :]
            data += fresh
            self.received += len(fresh)
            self.send(ACK)
        return data
