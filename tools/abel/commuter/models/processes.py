"""The lives of processes and threads.

A call that does not return is made by a child or a further thread of the calling process.
"""

from enum import Enum
from typing import Annotated

from abel.commuter.model import (
    Error,
    Model,
    Opaque,
    Struct,
    Table,
    assume,
    call,
    choose,
    mention,
    negation,
)
from abel.commuter.models.state import Pid

CHILDREN = 2

Age = Annotated[int, range(CHILDREN)]  # the older child is 0


class Tid(Opaque): ...


class Life(Enum):
    RUNNING = "running"
    ZOMBIE = "zombie"
    REAPED = "reaped"


class Child(Struct):
    life: Life
    has_called: bool

    def begin_call(self) -> None:
        """It has one thread, so it cannot make both calls."""
        assume(self.life is Life.RUNNING and negation(self.has_called))
        self.has_called = True


class Parent(Struct):
    children: Table[int, Child]
    has_other_children: bool  # which are running
    is_running: Table[Tid, bool]


class Processes(Model):
    processes: Table[Pid, Parent]

    @call
    def fork(self, pid: Pid) -> Pid:
        mention("process", pid)
        self.processes[pid].has_other_children = True
        return choose(Pid, "child")

    @call
    def clone(self, pid: Pid) -> Tid:
        """Creates a thread."""
        return choose(Tid, "thread")

    @call
    def execve(self, pid: Pid, child: Age, exists: bool) -> None:
        self.processes[pid].children[child].begin_call()
        if not exists:
            raise Error("ENOENT")

    @call
    def exit_group(self, pid: Pid, child: Age) -> None:
        self.processes[pid].children[child].begin_call()
        self.processes[pid].children[child].life = Life.ZOMBIE

    @call
    def exit(self, pid: Pid, thread: Tid) -> None:
        assume(self.processes[pid].is_running[thread])
        self.processes[pid].is_running[thread] = False

    @call
    def wait4(self, pid: Pid, child: Age | None) -> int | None:
        """With WNOHANG, for one child or for any. Linux reaps the oldest zombie."""
        parent = self.processes[pid]
        ages = range(CHILDREN) if child is None else [child]
        for age in ages:
            if parent.children[age].life is Life.ZOMBIE:
                parent.children[age].life = Life.REAPED
                return age
        if any(parent.children[age].life is Life.RUNNING for age in ages):
            return None
        if child is None and parent.has_other_children:
            return None
        raise Error("ECHILD")

    @call
    def kill(self, pid: Pid, child: Age) -> None:
        """With signal 0, which asks whether the child exists."""
        if self.processes[pid].children[child].life is Life.REAPED:
            raise Error("ESRCH")
