"""Makes a symbolic initial state concrete, and writes the steps that build it in the guest.

What the path leaves open is settled by fixed preferences: numbers are as small as they can be,
pages all differ, files have a name and pipes have both ends. So one class of states always gives
the same script, whichever path led to it.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from abel.commuter.model import List, Map, all_of, negation
from abel.commuter.models.directories import Directories
from abel.commuter.models.extensions import Extensions
from abel.commuter.models.state import (
    DESCRIPTORS,
    ZEROS,
    Address,
    AnonymousPage,
    Inum,
    Kernel,
    Name,
    OpenFile,
    Page,
    Pid,
    PipeEnd,
    Process,
)
from abel.commuter.symbolic.paths import Path

FIRST_FD = 3  # the guest keeps its standard streams


class Numbering:
    """Numbers opaque values in order of appearance. They differ unless the path says otherwise."""

    def __init__(self, *first: object) -> None:
        self.values: list[Any] = list(first)

    def find(self, value: object) -> int | None:
        for number, known in enumerate(self.values):
            if known is value:
                return number
        if Path.current.prefer(all_of(value != known for known in self.values)):
            return None
        return next(n for n, known in enumerate(self.values) if Path.current.prefer(value == known))

    def __call__(self, value: object) -> int:
        if (number := self.find(value)) is not None:
            return number
        self.values.append(value)
        return len(self.values) - 1


def least(number: int, start: int = 0) -> int:
    return Path.current.least(number, start)


def _least_positive(count: int) -> int:
    return least(count, 1) if Path.current.prefer(count > 0) else 0


class Scene:
    def __init__(self, state: Kernel) -> None:
        self._state = state
        self.close_on_exec = isinstance(state, Extensions)  # as its spawn assumes
        self.processes, self.files, self.sockets = Numbering(), Numbering(), Numbering()
        self._pipes, self._names, self._pages = Numbering(), Numbering(), Numbering(ZEROS)
        self._addresses: defaultdict[int, Numbering] = defaultdict(Numbering)
        self._links: list[int] = []  # a file's number for each name it has been given
        self._ends: list[tuple[int, bool]] = []  # likewise for each descriptor of a pipe

    def name(self, name: Name) -> str:
        return f"n{self._names(name)}"

    def page(self, page: Page) -> int:
        """A page holds this number in its first byte, and zeros after it."""
        return self._pages(page)

    def address(self, pid: Pid, address: Address) -> str:
        return f"@{self._addresses[self.processes(pid)](address)}"

    def fd(self, fd: int) -> int:
        return FIRST_FD + least(fd)

    def steps(self) -> tuple[list[str], dict[int, list[str]]]:
        """The steps that all processes rely on, and those of each process."""
        own = {
            self.processes(pid): list(self._process(pid, process))
            for pid, process in self._state.processes.used()
        }
        names = list(self._directory("", self._state.names))
        return [*self._file_steps(), *names, *self._pipe_steps(), *self._socket_steps()], own

    def _process(self, pid: Pid, process: Process) -> Iterator[str]:
        files = {least(fd): file for fd, file in process.descriptors.used()}
        for fd in range(DESCRIPTORS):
            file = files.get(fd)
            if isinstance(file, OpenFile):
                yield f"descriptor {self.fd(fd)} {self.files(file.inum)} {least(file.offset)}"
            elif isinstance(file, PipeEnd):
                pipe, writes = self._pipes(file.pipe), Path.current.prefer(file.writes)
                self._ends.append((pipe, writes))
                yield f"{'writer' if writes else 'reader'} {self.fd(fd)} {pipe}"
            elif not Path.current.prefer(negation(process.descriptors.has(fd))):
                yield f"occupy {self.fd(fd)}"
        for address, mapping in process.mappings.used():
            place = f"{self.address(pid, address)} {protection(mapping.writable)}"
            if isinstance(mapping, AnonymousPage):
                yield f"anonymous {place} {self.page(mapping.contents)}"
            else:
                yield f"mapped {place} {self.files(mapping.inum)} {least(mapping.offset)}"

    def _directory(self, prefix: str, entries: Map[Name, Inum]) -> Iterator[str]:
        state = self._state
        for name, inum in sorted(entries.used(), key=lambda entry: self.name(entry[0])):
            path = prefix + self.name(name)
            if isinstance(state, Directories) and state.is_directory(inum):
                listing = state.listings[inum]
                yield f'directory "{path}"'
                yield from self._directory(f"{path}/", listing.entries)
                for number in range(least(listing.size) - len(list(listing.entries.used()))):
                    yield f'bystander "{path}/x{number}"'
            else:
                self._links.append(self.files(inum))
                yield f'name "{path}" {self.files(inum)}'

    def _file_steps(self) -> Iterator[str]:
        for number, inum in enumerate(self.files.values):
            inode = self._state.inode(inum)
            yield " ".join([f"file {number}", *self._contents(inode.data)])
            for spare in range(_least_positive(inode.nlink) - self._links.count(number)):
                yield f'name "x{number}.{spare}" {number}'

    def _pipe_steps(self) -> Iterator[str]:
        for number, identifier in enumerate(self._pipes.values):
            pipe = self._state.pipes[identifier]
            readers = _least_positive(pipe.readers) - self._ends.count((number, False))
            writers = _least_positive(pipe.writers) - self._ends.count((number, True))
            yield " ".join([f"pipe {number} {readers} {writers}", *self._contents(pipe.data)])

    def _socket_steps(self) -> Iterator[str]:
        if isinstance(self._state, Extensions):
            for identifier, bag in self._state.sockets.used():
                yield f"socket {self.sockets(identifier)} {least(bag.pending)}"

    def _contents(self, data: List[Page]) -> list[str]:
        return [str(self.page(data.peek(index))) for index in range(least(data.length))]


def protection(writable: bool) -> str:
    return "PROT_READ|PROT_WRITE" if Path.current.prefer(writable) else "PROT_READ"
