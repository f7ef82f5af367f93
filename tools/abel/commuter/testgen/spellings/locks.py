"""The scripts of the model of locks. A stranger is an open file that no call names."""

from collections.abc import Iterator
from typing import ClassVar

from abel.commuter.analyzer import Call
from abel.commuter.models.locks import WHOLE, Locks, Mode
from abel.commuter.testgen.scene import FIRST_FD, Numbering, least
from abel.commuter.testgen.spelling import FIRST_OBJECT_FD, Spelling, holds

RANGE_BYTES = 64  # with as many between two ranges, so that they never merge

_TYPES = {Mode.SHARED: "F_RDLCK", Mode.EXCLUSIVE: "F_WRLCK", Mode.NONE: "F_UNLCK"}  # 0, 1 and 2
_FLOCK = {Mode.SHARED: "LOCK_SH", Mode.EXCLUSIVE: "LOCK_EX", Mode.NONE: "LOCK_UN"}


def _record(part: int, mode: Mode, mark: str = ":") -> str:
    start = 2 * RANGE_BYTES * least(part)
    return f"[ short{mark}{_TYPES[mode]} short:SEEK_SET long:{start} long:{RANGE_BYTES} ]"


def _take(fd: int, command: str, part: int, reads: bool, writes: bool) -> Iterator[str]:
    mode = Mode.SHARED if holds(reads) else Mode.EXCLUSIVE if holds(writes) else Mode.NONE
    if mode is not Mode.NONE and least(part) == WHOLE:
        yield f"do flock {fd} {_FLOCK[mode]}|LOCK_NB"
    elif mode is not Mode.NONE:
        yield f"do fcntl {fd} {command} {_record(part, mode)}"


class LockSpelling(Spelling[Locks]):
    templates: ClassVar = {
        "setlk": "fcntl {file} F_SETLK {record}",
        "getlk": "fcntl {file} F_GETLK {question}",
        "flock": "flock {file} {mode}|LOCK_NB",
        "close": "close {file}",
    }
    symmetric = ("part",)

    def __init__(self, state: Locks, calls: list[Call]) -> None:
        super().__init__(state, calls)
        self._files = Numbering()

    def word(self, call: Call, key: str) -> object:
        given = call.arguments
        match key:
            case "file":
                return FIRST_FD + self._files(given[key])
            case "mode":
                return _FLOCK[given[key]]
        return _record(given["part"], given["mode"], "?" if key == "question" else ":")

    def result(self, call: Call) -> str:
        return f"0 {list(_TYPES).index(call.result)}" if call.name == "getlk" else "0"

    def set_up(self) -> Iterator[str]:
        own = list(self._own_locks())  # first, so that they are the ones left out where they can be
        for file, rest in self.state.strangers().used():
            number = self._files(file)
            fd = FIRST_OBJECT_FD + number
            yield f'install {fd}: open "n{number}" O_RDWR|O_CREAT 0666'
            for part, lock in rest.locks.used():
                yield from _take(fd, "F_OFD_SETLK", part, lock.readers > 0, lock.writers > 0)
        yield from own

    def checks(self, final: Locks) -> Iterator[Call]:
        for pid in self.pids:
            for file, opened in final.processes[pid].files.used():
                for part, _ in opened.holds.used():
                    if least(part) != WHOLE:
                        given = {"pid": pid, "file": file, "part": part, "mode": Mode.EXCLUSIVE}
                        yield Call("getlk", given)

    def _own_locks(self) -> Iterator[str]:
        for process, pid in enumerate(self.pids):
            for file, opened in self.state.processes[pid].files.used():
                fd = FIRST_FD + self._files(file)
                yield f'p{process} install {fd}: open "n{self._files(file)}" O_RDWR'
                for part, hold in opened.holds.used():
                    for step in _take(fd, "F_SETLK", part, hold.reads, hold.writes):
                        yield f"p{process} {step}"
