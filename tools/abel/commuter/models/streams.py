"""Stream sockets: TCP on the loopback, and Unix ones with abstract names.

Each call is made on a socket in the state that it is meant for. Only connect could wait, and no
backlog is full. A socket is not closed with data unread, so no connection is reset.
"""

from typing import TypeVar

from abel.commuter.model import (
    Error,
    List,
    Map,
    Model,
    Opaque,
    Struct,
    Table,
    assume,
    call,
    choose,
    distinguish,
    implies,
    negation,
)
from abel.commuter.models.datagrams import Bound, Port, SocketId
from abel.commuter.models.state import Opener, Page, Pid, assume_distinct, existing


class ConnectionId(Opaque): ...


class Fresh(Struct): ...


class Connected(Struct):
    connection: ConnectionId
    is_client: bool


Socket = TypeVar("Socket", Fresh, Bound, Connected)


class Listener(Struct):
    is_listening: bool
    backlog: List[ConnectionId]


class Channel(Struct):
    data: List[Page]
    is_shut: bool


class Connection(Struct):
    to_server: Channel
    to_client: Channel


class Process(Opener):
    sockets: Map[SocketId, Fresh | Bound | Connected]

    def socket(self, socket: SocketId, state: type[Socket]) -> Socket:
        found = existing(self.sockets, socket)
        assume(isinstance(found, state))
        assert isinstance(found, state)
        return found


class Streams(Model):
    listeners: Map[Port, Listener]  # of each port that is bound
    connections: Map[ConnectionId, Connection]
    processes: Table[Pid, Process]

    @call
    def socket(self, pid: Pid) -> int:
        return self.processes[pid].new_descriptor()

    @call
    def bind(self, pid: Pid, socket: SocketId, port: Port) -> None:
        self.processes[pid].socket(socket, Fresh)
        if port in self.listeners:
            raise Error("EADDRINUSE")
        self.processes[pid].sockets[socket] = Bound(port)
        self.listeners[port] = Listener(False, List())

    @call
    def listen(self, pid: Pid, socket: SocketId) -> None:
        listener = self.listener(pid, socket)
        distinguish(listener.is_listening)
        listener.is_listening = True

    @call
    def connect(self, pid: Pid, socket: SocketId, port: Port) -> None:
        self.processes[pid].socket(socket, Fresh)
        if port not in self.listeners or not self.listeners[port].is_listening:
            raise Error("ECONNREFUSED")
        connection = choose(ConnectionId, "connection")
        assume(negation(self.connections.has(connection)))
        self.connections[connection] = Connection(Channel(List(), False), Channel(List(), False))
        self.processes[pid].sockets[socket] = Connected(connection, True)
        distinguish(self.listeners[port].backlog.length == 0)
        self.listeners[port].backlog.append(connection)

    @call
    def accept(self, pid: Pid, socket: SocketId) -> tuple[int, ConnectionId]:
        listener = self.listener(pid, socket)
        if not listener.is_listening:
            raise Error("EINVAL")
        if not listener.backlog:
            raise Error("EAGAIN")
        return self.processes[pid].new_descriptor(), listener.backlog.pop_first()

    @call
    def send(self, pid: Pid, socket: SocketId, page: Page) -> None:
        outbound, _ = self.channels(pid, socket)
        if outbound.is_shut:
            raise Error("EPIPE")
        distinguish(outbound.data.length == 0)
        outbound.data.append(page)

    @call
    def recv(self, pid: Pid, socket: SocketId) -> Page | None:
        _, inbound = self.channels(pid, socket)
        if inbound.data:
            return inbound.data.pop_first()
        if inbound.is_shut:
            return None
        raise Error("EAGAIN")

    @call
    def shutdown(self, pid: Pid, socket: SocketId) -> None:
        """For writing."""
        outbound, inbound = self.channels(pid, socket)
        assume(negation(outbound.is_shut))
        distinguish(inbound.is_shut)
        outbound.is_shut = True

    @call
    def close(self, pid: Pid, socket: SocketId) -> None:
        state = existing(self.processes[pid].sockets, socket)
        if isinstance(state, Bound):
            distinguish(self.listener(pid, socket).is_listening)
            del self.listeners[state.port]
        elif isinstance(state, Connected):
            outbound, inbound = self.channels(pid, socket)
            assume(inbound.data.length == 0)
            outbound.is_shut = True
        del self.processes[pid].sockets[socket]

    def listener(self, pid: Pid, socket: SocketId) -> Listener:
        return existing(self.listeners, self.processes[pid].socket(socket, Bound).port)

    def channels(self, pid: Pid, socket: SocketId) -> tuple[Channel, Channel]:
        """The one that the socket writes, and the one that it reads."""
        end = self.processes[pid].socket(socket, Connected)
        both = existing(self.connections, end.connection)
        return (
            (both.to_server, both.to_client) if end.is_client else (both.to_client, both.to_server)
        )

    def invariant(self) -> None:
        states = [
            each for _, process in self.processes.used() for _, each in process.sockets.used()
        ]
        assume_distinct([each for each in states if not isinstance(each, Fresh)])
        for _, listener in self.listeners.used():
            assume(implies(listener.backlog.length > 0, listener.is_listening))


class UnixStreams(Streams): ...


class Tcp(Streams): ...
