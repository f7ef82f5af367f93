"""The 18 calls with ftruncate and Abel's commutative extensions."""

from enum import Enum

from abel.commuter.model import Error, Map, Opaque, Struct, Table, assume, call, choose, distinguish
from abel.commuter.models.posix import Posix
from abel.commuter.models.state import (
    Address,
    AnonymousPage,
    Count,
    Fd,
    FilePage,
    Name,
    Offset,
    OpenFile,
    Page,
    Pid,
    PipeEnd,
)


class SocketId(Opaque): ...


class Field(Enum):
    """What fstatx is asked for."""

    INO = "inum"
    SIZE = "length"
    NLINK = "nlink"
    TIMES = "times"


class Socket(Struct):
    """A bag of messages, which every process can reach."""

    copies: Table[Page, Count]
    pending: Count


class Extensions(Posix):
    sockets: Table[SocketId, Socket]
    fading: Map[tuple[Pid, Address], AnonymousPage | FilePage]  # unmapped, but perhaps not yet gone

    @call
    def ftruncate(self, pid: Pid, fd: Fd, length: Offset) -> None:
        file = self.processes[pid].descriptor(fd)
        if isinstance(file, PipeEnd):
            raise Error("EINVAL")
        self.inode(file.inum).truncate(length)

    @call
    def fstatx(self, pid: Pid, fd: Fd, field: Field) -> object:
        status = self.fstat(pid, fd)
        return None if isinstance(status, str) else (field, getattr(status, field.value))

    @call
    def send(self, pid: Pid, socket: SocketId, page: Page) -> None:
        bag = self.sockets[socket]
        distinguish(bag.pending == 0)
        bag.copies[page] += 1
        bag.pending += 1

    @call
    def recv(self, pid: Pid, socket: SocketId) -> Page:
        bag = self.sockets[socket]
        if bag.pending == 0:
            raise Error("EAGAIN")
        distinguish(bag.pending == 1)
        page = choose(Page, "message")
        assume(bag.copies[page] > 0)
        bag.copies[page] -= 1
        bag.pending -= 1
        return page

    @call
    def spawn(self, pid: Pid, stdin: Fd | None) -> Pid:
        """posix_spawn, with every descriptor close-on-exec, and at most one dup2 action."""
        if stdin is not None:
            file = self.processes[pid].descriptor(stdin)
            if isinstance(file, PipeEnd):
                self.pipe_of(file).add_ends(file.writes, 1)
        return choose(Pid, "child")

    @call
    def munmap_async(self, pid: Pid, address: Address) -> None:
        mappings = self.processes[pid].mappings
        if address in mappings:
            self.fading[pid, address] = mappings[address]
            del mappings[address]

    # A test makes its calls in the order of their definitions. These two come last, so that the
    # kernel's choice of descriptor cannot change the result of the other call.

    @call
    def open_anyfd(self, pid: Pid, name: Name, create: bool) -> int:
        inum = self.open_inode(name, create, exclusive=False, truncate=False)
        return self.processes[pid].install(OpenFile(inum, 0), lowest=False)

    @call
    def pipe_anyfd(self, pid: Pid) -> tuple[int, int]:
        return self.open_pipe(pid, lowest=False)

    def unmap(self, pid: Pid, address: Address) -> None:
        super().unmap(pid, address)
        self.fading.discard((pid, address))

    def translate(self, pid: Pid, address: Address) -> AnonymousPage | FilePage:
        if (pid, address) in self.fading and choose(bool, "lingers"):
            return self.fading[pid, address]
        return super().translate(pid, address)

    def invariant(self) -> None:
        """Tests start when earlier unmappings have finished."""
        super().invariant()
        assume(not list(self.fading.used()))
        for _, bag in self.sockets.used():
            assume(bag.pending >= sum(copies for _, copies in bag.copies.used()))
