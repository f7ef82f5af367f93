"""Futexes in private and in shared memory, on which other threads may be asleep."""

from typing import Annotated

from abel.commuter.model import Error, Model, Opaque, Struct, Table, assume, call, distinguish
from abel.commuter.models.state import Pid


class Word(Opaque): ...


class Futex(Struct):
    is_set: bool
    sleepers: Annotated[int, range(3)]

    def expect_zero(self) -> None:
        if self.is_set:
            raise Error("EAGAIN")


class Process(Struct):
    private: Table[Word, Futex]


class Futexes(Model):
    shared: Table[Word, Futex]
    processes: Table[Pid, Process]

    @call
    def futex_wait(self, pid: Pid, is_shared: bool, word: Word) -> None:
        """Until a time that has passed."""
        futex = self.futexes(pid, is_shared)[word]
        distinguish(futex.sleepers > 0)
        futex.expect_zero()
        raise Error("ETIMEDOUT")

    @call
    def futex_wake(self, pid: Pid, is_shared: bool, word: Word, everyone: bool) -> int:
        futex = self.futexes(pid, is_shared)[word]
        distinguish(futex.sleepers > 0)
        woken = 1 if futex.sleepers > 1 and not everyone else futex.sleepers
        futex.sleepers -= woken
        return woken

    @call
    def futex_requeue(self, pid: Pid, is_shared: bool, word: Word, other: Word) -> int:
        """Wakes one sleeper, and moves the rest."""
        assume(word != other)
        source, target = (self.futexes(pid, is_shared)[each] for each in (word, other))
        source.expect_zero()
        found, source.sleepers = source.sleepers, 0
        if found > 0:
            distinguish(found > 1)
            target.sleepers += found - 1
        return found

    @call
    def memwrite(self, pid: Pid, is_shared: bool, word: Word, value: bool) -> None:
        self.futexes(pid, is_shared)[word].is_set = value

    def futexes(self, pid: Pid, is_shared: bool) -> Table[Word, Futex]:
        return self.shared if is_shared else self.processes[pid].private
