"""The scripts of the models of stream sockets.

Every socket is made before the second process. Each process then closes those of the other.
"""

from collections.abc import Iterator
from typing import ClassVar

from abel.commuter.analyzer import Call
from abel.commuter.model import assume
from abel.commuter.models.datagrams import Bound
from abel.commuter.models.streams import Connected, Connection, Fresh, Listener, Streams
from abel.commuter.testgen.scene import FIRST_FD, Numbering, least
from abel.commuter.testgen.spelling import holds
from abel.commuter.testgen.spellings.sockets import SocketSpelling

BACKLOG = 8
FIRST_SPARE_PORT = 4  # through which connections are made


class StreamSpelling(SocketSpelling[Streams]):
    templates: ClassVar = {
        "socket": "socket {family} SOCK_STREAM 0",
        "bind": "bind {socket} {port}",
        "listen": f"listen {{socket}} {BACKLOG}",
        "connect": "connect {socket} {port}",
        "accept": "accept4 {socket} 0 0 0",
        "send": "sendto {socket} page={page} 1 MSG_DONTWAIT 0 0",
        "recv": "recvfrom {socket} buffer 1 MSG_DONTWAIT 0 0",
        "shutdown": "shutdown {socket} SHUT_WR",
        "close": "close {socket}",
    }

    def result(self, call: Call) -> str:
        match call.name:
            case "socket" | "accept":
                return str(FIRST_FD)
            case "send":
                return "1"
            case "recv" if call.result is not None:
                return f"1 page={self.pages(call.result)}"
        return "0"

    def set_up(self) -> Iterator[str]:
        connections = Numbering()
        listener_fds: dict[int, int] = {}
        end_fds: dict[tuple[int, bool], int] = {}
        closes = []
        for process, pid in enumerate(self.pids):
            for socket, state in self.state.processes[pid].sockets.used():
                fd = self.fd(process, socket)
                closes += [f"p{1 - process} do close {fd}"] * (len(self.pids) - 1)
                if isinstance(state, Fresh):
                    yield self._create(fd)
                elif isinstance(state, Bound):
                    listener_fds[self.ports(state.port)] = fd
                else:
                    # The two ends of a connection are alike, so the first to appear is the client.
                    assume(connections.find(state.connection) is not None or state.is_client)
                    end_fds[connections(state.connection), holds(state.is_client)] = fd
        for port, listener in self.state.listeners.used():
            fd = listener_fds.get(self.ports(port)) or next(self.spare_fds)
            yield from self._listener(fd, self.address(port), listener)
        for number, connection in enumerate(connections.values):
            server = end_fds.get((number, False)) or next(self.spare_fds)
            address = self.numbered_address(FIRST_SPARE_PORT + number)
            yield from self._connect(end_fds[number, True], server, address)
            yield from self._fill(end_fds[number, True], server, self.state.connections[connection])
        yield from closes

    def checks(self, final: Streams) -> Iterator[Call]:
        for pid in self.pids:
            for socket, state in final.processes[pid].sockets.used():
                if isinstance(state, Connected):
                    yield Call("recv", {"pid": pid, "socket": socket})

    def _create(self, fd: int, flags: str = "") -> str:
        return f"install {fd}: socket {self.family} SOCK_STREAM{flags} 0"

    def _listener(self, fd: int, address: str, listener: Listener) -> Iterator[str]:
        yield from (self._create(fd, "|SOCK_NONBLOCK"), f"do bind {fd} {address}")
        if holds(listener.is_listening):
            yield f"do listen {fd} {BACKLOG}"
        for _ in range(least(listener.backlog.length)):
            yield self._create(client := next(self.spare_fds))
            yield f"do connect {client} {address}"

    def _connect(self, client: int, server: int, address: str) -> Iterator[str]:
        fd = next(self.spare_fds)
        yield from (self._create(fd), f"do bind {fd} {address}", f"do listen {fd} {BACKLOG}")
        yield from (self._create(client), f"do connect {client} {address}")
        yield from (f"install {server}: accept4 {fd} 0 0 0", f"do close {fd}")

    def _fill(self, client: int, server: int, connection: Connection) -> Iterator[str]:
        for fd, channel in ((client, connection.to_server), (server, connection.to_client)):
            yield from self.sends(fd, channel.data)
            if holds(channel.is_shut):
                yield f"do shutdown {fd} SHUT_WR"
