"""The state of a POSIX kernel, and the steps that its calls share.

Data comes in whole pages. Calls never block, descriptors never share an offset, and every file is
open for both reading and writing.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Annotated, Any, TypeVar

from abel.commuter.model import (
    Error,
    List,
    Map,
    Model,
    Opaque,
    Struct,
    Table,
    all_of,
    assume,
    choose,
    constant,
    distinguish,
    implies,
    negation,
    select,
)

K = TypeVar("K")
V = TypeVar("V")

DESCRIPTORS = 4

Fd = Annotated[int, range(DESCRIPTORS)]
Offset = Annotated[int, range(6)]
Count = Annotated[int, range(6)]


class Name(Opaque): ...


class Inum(Opaque): ...


class PipeId(Opaque): ...


class Pid(Opaque): ...


class Address(Opaque): ...


class Page(Opaque): ...


ZEROS = constant(Page, "ZEROS")


def later(time: int) -> int:
    """The clock moves on between any two calls, by any amount."""
    now = choose(int, "time")
    assume(now > time)
    return now


def existing(entries: Map[K, V], key: K) -> V:
    """Leaves out the states in which there is no such entry."""
    assume(entries.has(key))
    return entries[key]


def assume_distinct(values: Sequence[object]) -> None:
    for one, other in combinations(values, 2):
        assume(negation(one == other))


def free_descriptor(descriptors: Map[int, Any], lowest: bool) -> int:
    fd = choose(int, "fd")
    assume((fd >= 0) & negation(descriptors.has(fd)))
    if lowest:
        taken = (implies(n < fd, descriptors.has(n)) for n in range(DESCRIPTORS))
        assume((fd < DESCRIPTORS) & all_of(taken))
    return fd


class Opener(Struct):
    """A process in which every descriptor that a call names lies above those that it is given."""

    lowest_free: int

    def new_descriptor(self) -> int:
        self.lowest_free += 1
        return self.lowest_free - 1


class Inode(Struct):
    data: List[Page]
    nlink: Count
    atime: int
    mtime: int
    ctime: int

    def accessed(self) -> None:
        self.atime = later(self.atime)

    def modified(self) -> None:
        self.mtime, self.ctime = later(self.mtime), later(self.ctime)

    def add_links(self, number: int) -> None:
        self.nlink += number
        assume(self.nlink >= 0)
        distinguish(self.nlink == 0)
        self.ctime = later(self.ctime)

    def read(self, offset: int) -> Page | None:
        self.accessed()
        if offset >= self.data.length:
            distinguish(offset == self.data.length)
            return None
        distinguish(offset == self.data.length - 1)
        return self.data[offset]

    def write(self, offset: int, page: Page) -> None:
        if offset >= self.data.length:
            distinguish(offset == self.data.length)
            self.data.resize(offset + 1, ZEROS)
        self.data[offset] = page
        self.modified()

    def truncate(self, length: int) -> None:
        distinguish(length < self.data.length)
        distinguish(length > self.data.length)
        self.data.resize(length, ZEROS)
        self.modified()


class Status(Struct):
    inum: Inum
    length: int
    nlink: int
    times: tuple[int, int, int]


class Pipe(Struct):
    data: List[Page]
    readers: Count
    writers: Count

    def add_ends(self, writes: bool, number: int) -> None:
        self.writers += select(writes, number, 0)
        self.readers += select(writes, 0, number)
        assume((self.readers >= 0) & (self.writers >= 0))


class OpenFile(Struct):
    inum: Inum
    offset: Offset


class PipeEnd(Struct):
    pipe: PipeId
    writes: bool


class AnonymousPage(Struct):
    writable: bool
    contents: Page


class FilePage(Struct):
    writable: bool
    inum: Inum
    offset: Offset


class Process(Struct):
    descriptors: Map[int, OpenFile | PipeEnd]
    mappings: Map[Address, AnonymousPage | FilePage]

    def descriptor(self, fd: int) -> OpenFile | PipeEnd:
        if fd not in self.descriptors:
            raise Error("EBADF")
        return self.descriptors[fd]

    def seekable(self, fd: int) -> OpenFile:
        file = self.descriptor(fd)
        if isinstance(file, PipeEnd):
            raise Error("ESPIPE")
        return file

    def install(self, file: OpenFile | PipeEnd, lowest: bool = True) -> int:
        fd = free_descriptor(self.descriptors, lowest)
        self.descriptors[fd] = file
        return fd


class Kernel(Model):
    names: Map[Name, Inum]
    inodes: Map[Inum, Inode]
    pipes: Map[PipeId, Pipe]
    processes: Table[Pid, Process]

    def inode(self, inum: Inum) -> Inode:
        return existing(self.inodes, inum)

    def pipe_of(self, end: PipeEnd) -> Pipe:
        return existing(self.pipes, end.pipe)

    def new_inode(self) -> Inum:
        inum, now = choose(Inum, "inum"), choose(int, "time")
        assume(negation(self.inodes.has(inum)))
        self.inodes[inum] = Inode(List(), nlink=1, atime=now, mtime=now, ctime=now)
        return inum

    def status(self, inum: Inum) -> Status:
        inode = self.inode(inum)
        distinguish(inode.nlink == 0)
        return Status(inum, inode.data.length, inode.nlink, (inode.atime, inode.mtime, inode.ctime))

    def links(self) -> Iterator[Inum]:
        """The target of each name that the calls use."""
        return (inum for _, inum in self.names.used())

    def invariant(self) -> None:
        """Whatever is referred to exists, and each count covers the references to it."""
        spare = self.copy()
        for inum in self.links():
            spare.inode(inum).nlink -= 1
        for _, process in self.processes.used():
            for _, item in (*process.descriptors.used(), *process.mappings.used()):
                if isinstance(item, OpenFile | FilePage):
                    spare.inode(item.inum)
                elif isinstance(item, PipeEnd):
                    spare.pipe_of(item).add_ends(item.writes, -1)
        assume(all_of(inode.nlink >= 0 for _, inode in spare.inodes.used()))
