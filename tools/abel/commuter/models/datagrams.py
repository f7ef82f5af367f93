"""Datagram sockets: UDP on the loopback, and Unix ones with abstract names. No call waits."""

from abel.commuter.model import Error, List, Map, Model, Opaque, Struct, Table, call, distinguish
from abel.commuter.models.state import Opener, Page, Pid, assume_distinct, existing


class SocketId(Opaque): ...


class Port(Opaque): ...


class Ephemeral(Struct):
    """An address that the kernel chose, and to which no call sends."""


class Bound(Struct):
    port: Port


class Process(Opener):
    sockets: Map[SocketId, Bound | Ephemeral | None]


class Datagrams(Model):
    queues: Map[Port, List[Page]]  # of each port that is bound
    processes: Table[Pid, Process]

    @call
    def socket(self, pid: Pid) -> int:
        return self.processes[pid].new_descriptor()

    @call
    def bind(self, pid: Pid, socket: SocketId, port: Port) -> None:
        is_taken = port in self.queues
        if self.address(pid, socket) is not None:
            raise Error("EINVAL")
        if is_taken:
            raise Error("EADDRINUSE")
        self.processes[pid].sockets[socket] = Bound(port)
        self.queues[port] = List()

    @call
    def getsockname(self, pid: Pid, socket: SocketId) -> tuple[Bound | Ephemeral | None]:
        return (self.address(pid, socket),)

    @call
    def sendto(self, pid: Pid, socket: SocketId, port: Port, page: Page) -> None:
        if self.address(pid, socket) is None:
            self.send_unbound(pid, socket)
        if port in self.queues:
            distinguish(self.queues[port].length == 0)
            self.queues[port].append(page)
        else:
            self.send_to_nobody()

    @call
    def recvfrom(self, pid: Pid, socket: SocketId) -> Page:
        address = self.address(pid, socket)
        if not isinstance(address, Bound) or not self.queues[address.port]:
            raise Error("EAGAIN")
        return self.queues[address.port].pop_first()

    @call
    def close(self, pid: Pid, socket: SocketId) -> None:
        address = self.address(pid, socket)
        del self.processes[pid].sockets[socket]
        if isinstance(address, Bound):
            distinguish(self.queues[address.port].length == 0)
            del self.queues[address.port]

    def address(self, pid: Pid, socket: SocketId) -> Bound | Ephemeral | None:
        address = existing(self.processes[pid].sockets, socket)
        if isinstance(address, Bound):
            existing(self.queues, address.port)
        return address

    def send_unbound(self, pid: Pid, socket: SocketId) -> None: ...

    def send_to_nobody(self) -> None: ...

    def invariant(self) -> None:
        addresses = [
            each for _, process in self.processes.used() for _, each in process.sockets.used()
        ]
        ports = [each.port for each in addresses if isinstance(each, Bound)]
        assume_distinct(ports)
        for port in ports:
            existing(self.queues, port)


class UnixDatagrams(Datagrams):
    def send_to_nobody(self) -> None:
        raise Error("ECONNREFUSED")


class Udp(Datagrams):
    def send_unbound(self, pid: Pid, socket: SocketId) -> None:
        self.processes[pid].sockets[socket] = Ephemeral()
