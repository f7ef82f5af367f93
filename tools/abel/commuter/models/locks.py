"""Record locks on two ranges of a file, and flock on the whole. No call waits.

Each process has opened each file once, so it is the owner of both kinds of lock.
"""

from enum import Enum
from typing import Annotated

from abel.commuter.model import (
    Error,
    Map,
    Model,
    Struct,
    Table,
    any_of,
    assume,
    call,
    distinguish,
    negation,
    select,
)
from abel.commuter.models.state import Inum, Pid, existing

RANGES = 2
WHOLE = RANGES  # flock's part of a file, which is independent of the ranges
PARTS = range(RANGES + 1)

Range = Annotated[int, range(RANGES)]


class Mode(Enum):
    NONE = 0
    SHARED = 1
    EXCLUSIVE = 2


class Hold(Struct):
    reads: bool
    writes: bool


class Lock(Struct):
    readers: Annotated[int, range(4)]
    writers: Annotated[int, range(2)]

    def add(self, hold: Hold, number: int) -> None:
        self.readers += select(hold.reads, number, 0)
        self.writers += select(hold.writes, number, 0)

    def obstacle(self, own: Hold, wanted: Mode) -> Mode:
        """How others hold it, if that is in the way."""
        others = self.copy()
        others.add(own, -1)
        if wanted is not Mode.NONE and others.writers > 0:
            return Mode.EXCLUSIVE
        if wanted is Mode.EXCLUSIVE and others.readers > 0:
            return Mode.SHARED
        return Mode.NONE


class File(Struct):
    locks: Table[int, Lock]


class OpenFile(Struct):
    holds: Table[int, Hold]


class Process(Struct):
    files: Map[Inum, OpenFile]


class Locks(Model):
    files: Table[Inum, File]
    processes: Table[Pid, Process]

    @call
    def setlk(self, pid: Pid, file: Inum, part: Range, mode: Mode) -> None:
        lock, own = self.lock_and_hold(pid, file, part)
        distinguish(own.reads | own.writes)
        if lock.obstacle(own, mode) is not Mode.NONE:
            raise Error("EAGAIN")
        self.hold(pid, file, part, mode)

    @call
    def getlk(self, pid: Pid, file: Inum, part: Range, mode: Mode) -> Mode:
        assume(mode is not Mode.NONE)
        lock, own = self.lock_and_hold(pid, file, part)
        return lock.obstacle(own, mode)

    @call
    def flock(self, pid: Pid, file: Inum, mode: Mode) -> None:
        """A conversion that fails has already given up the old lock."""
        lock, own = self.lock_and_hold(pid, file, WHOLE)
        distinguish(own.reads | own.writes)
        is_free = lock.obstacle(own, mode) is Mode.NONE
        self.hold(pid, file, WHOLE, mode if is_free else Mode.NONE)
        if not is_free:
            raise Error("EAGAIN")

    @call
    def close(self, pid: Pid, file: Inum) -> None:
        holds = [self.lock_and_hold(pid, file, part)[1] for part in PARTS]
        distinguish(any_of(hold.reads | hold.writes for hold in holds[:RANGES]))
        distinguish(holds[WHOLE].reads | holds[WHOLE].writes)
        for part in PARTS:
            self.hold(pid, file, part, Mode.NONE)
        del self.processes[pid].files[file]

    def lock_and_hold(self, pid: Pid, file: Inum, part: int) -> tuple[Lock, Hold]:
        own = existing(self.processes[pid].files, file).holds[part]
        return self.files[file].locks[part], own

    def hold(self, pid: Pid, file: Inum, part: int, mode: Mode) -> None:
        lock, own = self.lock_and_hold(pid, file, part)
        lock.add(own, -1)
        own.reads, own.writes = mode is Mode.SHARED, mode is Mode.EXCLUSIVE
        lock.add(own, 1)

    def strangers(self) -> Table[Inum, File]:
        """The locks that belong to neither calling process."""
        files = self.files.copy()
        for _, process in self.processes.used():
            for file, opened in process.files.used():
                for part, hold in opened.holds.used():
                    files[file].locks[part].add(hold, -1)
        return files

    def invariant(self) -> None:
        """A writer is alone, and at most one stranger holds each lock."""
        for file, rest in self.strangers().used():
            for part, theirs in rest.locks.used():
                lock = self.files[file].locks[part]
                assume(negation((lock.readers > 0) & (lock.writers > 0)))
                assume((theirs.readers >= 0) & (theirs.readers <= 1) & (theirs.writers >= 0))
