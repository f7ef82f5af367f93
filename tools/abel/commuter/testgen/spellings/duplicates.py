"""The scripts of the model of duplicates. Each open file is made before the second process."""

from collections.abc import Iterator
from typing import ClassVar

from abel.commuter.analyzer import Call
from abel.commuter.models.duplicates import Duplicates, Process
from abel.commuter.models.state import DESCRIPTORS
from abel.commuter.testgen.scene import FIRST_FD, Numbering, least
from abel.commuter.testgen.spelling import FIRST_OBJECT_FD, Spelling, holds


class DuplicateSpelling(Spelling[Duplicates]):
    templates: ClassVar = {
        "dup": "dup {fd}",
        "dup2": "dup2 {fd} {new}",
        "getfd": "fcntl {fd} F_GETFD",
        "setfd": "fcntl {fd} F_SETFD {close_on_exec:d}",
        "lseek": "lseek {fd} {offset}",
        "close": "close {fd}",
    }

    def __init__(self, state: Duplicates, calls: list[Call]) -> None:
        super().__init__(state, calls)
        self._files = Numbering()

    def word(self, call: Call, key: str) -> object:
        value = call.arguments[key]
        match key:
            case "close_on_exec":
                return holds(value)
            case "offset":
                return "0 SEEK_CUR" if value is None else f"{least(value)} SEEK_SET"
        return FIRST_FD + least(value)

    def result(self, call: Call) -> str:
        match call.name:
            case "dup" | "dup2":
                return str(FIRST_FD + least(call.result))
            case "getfd":
                return f"{holds(call.result):d}"
            case "lseek":
                return str(least(call.result))
        return "0"

    def set_up(self) -> Iterator[str]:
        own = [list(self._descriptors(self.state.processes[pid])) for pid in self.pids]
        inherited = range(FIRST_OBJECT_FD, FIRST_OBJECT_FD + len(self._files.values))
        for number, (fd, file) in enumerate(zip(inherited, self._files.values, strict=True)):
            yield f'install {fd}: open "n{number}" O_RDWR|O_CREAT 0666'
            if offset := least(self.state.offsets[file]):
                yield f"do lseek {fd} {offset} SEEK_SET"
        for process, steps in enumerate(own):
            for step in (*steps, *(f"do close {fd}" for fd in inherited)):
                yield f"p{process} {step}"

    def checks(self, final: Duplicates) -> Iterator[Call]:
        for pid in self.pids:
            for fd, _ in final.processes[pid].descriptors.used():
                yield Call("getfd", {"pid": pid, "fd": fd})
                yield Call("lseek", {"pid": pid, "fd": fd, "offset": None})

    def _descriptors(self, process: Process) -> Iterator[str]:
        named = {least(fd): descriptor for fd, descriptor in process.descriptors.used()}
        for fd in range(DESCRIPTORS):
            if descriptor := named.get(fd):
                yield f"do dup2 {FIRST_OBJECT_FD + self._files(descriptor.file)} {FIRST_FD + fd}"
                if holds(descriptor.close_on_exec):
                    yield f"do fcntl {FIRST_FD + fd} F_SETFD 1"
            elif holds(process.descriptors.has(fd)):
                yield f"occupy {FIRST_FD + fd}"
