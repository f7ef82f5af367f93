"""What the scripts of datagram and stream sockets share: descriptors, addresses and data."""

from collections.abc import Iterator
from itertools import count

from abel.commuter.analyzer import Call
from abel.commuter.model import List
from abel.commuter.models.datagrams import Port, SocketId, Udp
from abel.commuter.models.state import ZEROS, Page
from abel.commuter.models.streams import Tcp
from abel.commuter.testgen.scene import Numbering, least
from abel.commuter.testgen.spelling import FIRST_OBJECT_FD, Spelling, State

SOCKETS_OF_A_PROCESS = 2


class SocketSpelling(Spelling[State]):
    """A message is one byte."""

    def __init__(self, state: State, calls: list[Call]) -> None:
        super().__init__(state, calls)
        self.family = "AF_INET" if isinstance(state, Udp | Tcp) else "AF_UNIX"
        self.ports, self.pages = Numbering(), Numbering(ZEROS)
        self._sockets = Numbering(), Numbering()
        self.spare_fds = count(FIRST_OBJECT_FD + 2 * SOCKETS_OF_A_PROCESS)

    def word(self, call: Call, key: str) -> object:
        match key:
            case "family":
                return self.family
            case "socket":
                return self.fd(self.process(call), call.arguments[key])
            case "port":
                return self.address(call.arguments[key])
        return self.pages(call.arguments["page"])

    def fd(self, process: int, socket: SocketId) -> int:
        return FIRST_OBJECT_FD + SOCKETS_OF_A_PROCESS * process + self._sockets[process](socket)

    def address(self, port: Port) -> str:
        return self.numbered_address(self.ports(port))

    def numbered_address(self, number: int) -> str:
        """With its length."""
        if self.family == "AF_INET":
            return f"[ short:AF_INET port:{number} int:LOOPBACK ] 16"
        return f"[ short:AF_UNIX char:0 char:1 port:{number} ] 6"

    def sends(self, fd: int, data: List[Page], address: str = "0 0") -> Iterator[str]:
        for index in range(least(data.length)):
            yield f"do sendto {fd} page={self.pages(data.peek(index))} 1 0 {address}"
