"""The scripts of the models of datagram sockets."""

from collections.abc import Iterator
from typing import ClassVar

from abel.commuter.analyzer import Call
from abel.commuter.models.datagrams import Bound, Datagrams, Ephemeral, Port
from abel.commuter.testgen.scene import FIRST_FD
from abel.commuter.testgen.spellings.sockets import SocketSpelling

_ANY_ADDRESS = {"AF_INET": "[ short:AF_INET ] 16", "AF_UNIX": "[ short:AF_UNIX ] 2"}


class DatagramSpelling(SocketSpelling[Datagrams]):
    templates: ClassVar = {
        "socket": "socket {family} SOCK_DGRAM 0",
        "bind": "bind {socket} {port}",
        "getsockname": "getsockname {socket} [ short short? ] [ int:16 ]",
        "sendto": "sendto {socket} page={page} 1 MSG_DONTWAIT {port}",
        "recvfrom": "recvfrom {socket} buffer 1 MSG_DONTWAIT 0 0",
        "close": "close {socket}",
    }

    def result(self, call: Call) -> str:
        match call.name:
            case "socket":
                return str(FIRST_FD)
            case "getsockname":
                return "0 0" if call.result[0] is None else r"0 [1-9]\d*"
            case "sendto":
                return "1"
            case "recvfrom":
                return f"1 page={self.pages(call.result)}"
        return "0"

    def set_up(self) -> Iterator[str]:
        sender = next(self.spare_fds)
        yield self._create(sender)
        named = set()
        for process, pid in enumerate(self.pids):
            for socket, address in self.state.processes[pid].sockets.used():
                fd = self.fd(process, socket)
                steps = [self._create(fd)]
                if isinstance(address, Ephemeral):
                    steps.append(f"do bind {fd} {_ANY_ADDRESS[self.family]}")
                elif isinstance(address, Bound):
                    named.add(self.ports(address.port))
                    steps += self._bind_and_fill(fd, address.port, sender)
                yield from (f"p{process} {step}" for step in steps)
        for port, _ in self.state.queues.used():
            if self.ports(port) not in named:
                yield self._create(fd := next(self.spare_fds))
                yield from self._bind_and_fill(fd, port, sender)

    def checks(self, final: Datagrams) -> Iterator[Call]:
        for pid in self.pids:
            for socket, address in final.processes[pid].sockets.used():
                name = "recvfrom" if isinstance(address, Bound) else "getsockname"
                yield Call(name, {"pid": pid, "socket": socket})

    def _create(self, fd: int) -> str:
        return f"install {fd}: socket {self.family} SOCK_DGRAM 0"

    def _bind_and_fill(self, fd: int, port: Port, sender: int) -> Iterator[str]:
        yield f"do bind {fd} {self.address(port)}"
        yield from self.sends(sender, self.state.queues[port], self.address(port))
