"""The scripts of the model of events."""

from collections.abc import Iterator
from typing import ClassVar

from abel.commuter.analyzer import Call
from abel.commuter.models.events import COUNTERS, Control, Events
from abel.commuter.testgen.scene import FIRST_FD, least
from abel.commuter.testgen.spelling import FIRST_OBJECT_FD, Spelling, holds

_FIRST_FD = {"counter": FIRST_OBJECT_FD, "epoll": FIRST_OBJECT_FD + COUNTERS}


def _fd(kind: str, number: int) -> int:
    return _FIRST_FD[kind] + least(number)


class EventSpelling(Spelling[Events]):
    templates: ClassVar = {
        "eventfd": "eventfd2 0 O_NONBLOCK",
        "read": "read {counter} [ long? ] 8",
        "write": "write {counter} [ long:1 ] 8",
        "epoll_create": "epoll_create1 0",
        "epoll_ctl": "epoll_ctl {epoll} EPOLL_CTL_{control} {counter} [ int:EPOLLIN ]",
        "epoll_wait": f"epoll_wait {{epoll}} [ ] {COUNTERS} 0",
    }
    symmetric = ("counter", "epoll")

    def word(self, call: Call, key: str) -> object:
        return call.arguments[key].name if key == "control" else _fd(key, call.arguments[key])

    def result(self, call: Call) -> str:
        match call.name:
            case "eventfd" | "epoll_create":
                return str(FIRST_FD)
            case "read":
                return f"8 {least(call.result)}"
            case "write":
                return "8"
            case "epoll_wait":
                return str(len(call.result))
        return "0"

    def set_up(self) -> Iterator[str]:
        watches = [key for key, is_watched in self.state.is_watched.used() if holds(is_watched)]
        for counter, count in self.state.counts.used():
            yield f"install {_fd('counter', counter)}: eventfd2 {least(count)} O_NONBLOCK"
        for epoll in self._epolls():
            yield f"install {_fd('epoll', epoll)}: epoll_create1 0"
        for epoll, counter in watches:
            fds = f"{_fd('epoll', epoll)} EPOLL_CTL_ADD {_fd('counter', counter)}"
            yield f"do epoll_ctl {fds} [ int:EPOLLIN ]"

    def checks(self, final: Events) -> Iterator[Call]:
        for call in self.calls:
            if call.name == "epoll_ctl":
                yield Call(
                    call.name, call.arguments | {"pid": self.pids[0], "control": Control.MOD}
                )
        for counter, _ in final.counts.used():
            yield Call("read", {"pid": self.pids[0], "counter": counter})

    def _epolls(self) -> list[int]:
        return sorted({least(epoll) for (epoll, _), _ in self.state.is_watched.used()})
