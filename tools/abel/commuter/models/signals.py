"""Two signals, which the two calling threads send to themselves and to each other."""

from typing import Annotated

from abel.commuter.model import (
    Error,
    Model,
    Struct,
    Table,
    assume,
    call,
    calling_thread,
    distinguish,
    implies,
    mention,
)
from abel.commuter.models.state import Pid

SIGNALS = 2

Signal = Annotated[int, range(SIGNALS)]


class Thread(Struct):
    pid: Pid
    blocked: Table[int, bool]
    pending: Table[int, bool]


class Process(Struct):
    ignored: Table[int, bool]  # or else it has a handler
    pending: Table[int, bool]
    times_handled: Table[int, int]


class Signals(Model):
    threads: tuple[Thread, Thread]
    processes: Table[Pid, Process]

    @call
    def sigaction(self, pid: Pid, signal: Signal, ignore: bool | None) -> bool | None:
        """Sets the action, or with None asks for it."""
        self.caller(pid)
        process = self.processes[pid]
        if ignore is None:
            return process.ignored[signal]
        distinguish(ignore == process.ignored[signal])
        process.ignored[signal] = ignore
        if ignore:
            distinguish(process.pending[signal])
            process.pending[signal] = False
            for thread in self.threads_of(pid):
                thread.pending[signal] = False
        return None

    @call
    def sigprocmask(self, pid: Pid, signal: Signal, block: bool) -> None:
        thread = self.caller(pid)
        distinguish(thread.blocked[signal])
        thread.blocked[signal] = block
        self.deliver(thread, signal)

    @call
    def kill(self, pid: Pid, signal: Signal, to_other: bool) -> None:
        """To the caller's own process, or to that of the other call."""
        target = self.target(pid, to_other).pid
        mention("process", target)
        distinguish(self.processes[target].pending[signal])
        self.processes[target].pending[signal] = True
        for thread in self.threads_of(target):
            self.deliver(thread, signal)

    @call
    def tgkill(self, pid: Pid, signal: Signal, to_other: bool) -> None:
        target = self.target(pid, to_other)
        self.mention_thread(target)
        distinguish(target.pending[signal])
        target.pending[signal] = True
        self.deliver(target, signal)

    @call
    def sigpending(self, pid: Pid) -> tuple[bool, ...]:
        thread, process = self.caller(pid), self.processes[pid]
        return tuple(thread.pending[signal] | process.pending[signal] for signal in range(SIGNALS))

    @call
    def sigtimedwait(self, pid: Pid, signal: Signal) -> int:
        """For a blocked signal, without waiting."""
        thread = self.caller(pid)
        assume(thread.blocked[signal])
        for pending in (thread.pending, self.processes[pid].pending):
            if pending[signal]:
                pending[signal] = False
                return signal
        raise Error("EAGAIN")

    def caller(self, pid: Pid) -> Thread:
        thread = self.threads[calling_thread()]
        assume(thread.pid == pid)
        self.mention_thread(thread)
        return thread

    def target(self, pid: Pid, is_other: bool) -> Thread:
        caller = self.caller(pid)
        return self.threads[1 - calling_thread()] if is_other else caller

    def mention_thread(self, thread: Thread) -> None:
        mention("thread", int(thread is self.threads[1]))

    def threads_of(self, pid: Pid) -> list[Thread]:
        return [thread for thread in self.threads if thread.pid == pid]

    def deliver(self, thread: Thread, signal: int) -> None:
        if thread.blocked[signal]:
            return
        process = self.processes[thread.pid]
        for pending in (thread.pending, process.pending):
            if pending[signal]:
                self.mention_thread(thread)
                pending[signal] = False
                if not process.ignored[signal]:
                    process.times_handled[signal] += 1

    def invariant(self) -> None:
        """A signal stays pending only while it is blocked."""
        for thread in self.threads:
            for signal in range(SIGNALS):
                is_pending = thread.pending[signal] | self.processes[thread.pid].pending[signal]
                assume(implies(is_pending, thread.blocked[signal]))
