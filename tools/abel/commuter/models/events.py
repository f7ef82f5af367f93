"""Two eventfds and two level-triggered epoll instances, which both processes have.

No call waits.
"""

from enum import Enum
from typing import Annotated

from abel.commuter.model import Error, Model, Table, call, distinguish, mention
from abel.commuter.models.state import Opener, Pid

COUNTERS = 2

Counter = Annotated[int, range(COUNTERS)]
Epoll = Annotated[int, range(2)]


class Control(Enum):
    ADD = 0
    MOD = 1
    DEL = 2


class Events(Model):
    counts: Table[int, Annotated[int, range(3)]]
    is_watched: Table[tuple[int, int], bool]  # by epoll instance and counter
    processes: Table[Pid, Opener]

    @call
    def eventfd(self, pid: Pid) -> int:
        return self.processes[pid].new_descriptor()

    @call
    def read(self, pid: Pid, counter: Counter) -> int:
        distinguish(self.is_watched[0, counter])
        count, self.counts[counter] = self.counts[counter], 0
        if count == 0:
            raise Error("EAGAIN")
        return count

    @call
    def write(self, pid: Pid, counter: Counter) -> None:
        distinguish(self.is_watched[0, counter])
        distinguish(self.counts[counter] == 0)
        self.counts[counter] += 1

    @call
    def epoll_create(self, pid: Pid) -> int:
        return self.processes[pid].new_descriptor()

    @call
    def epoll_ctl(self, pid: Pid, epoll: Epoll, control: Control, counter: Counter) -> None:
        mention("epoll", epoll)
        distinguish(self.counts[counter] == 0)
        if self.is_watched[epoll, counter] == (control is Control.ADD):
            raise Error("EEXIST" if control is Control.ADD else "ENOENT")
        self.is_watched[epoll, counter] = control is not Control.DEL

    @call
    def epoll_wait(self, pid: Pid, epoll: Epoll) -> tuple[int, ...]:
        """The counters that are ready, in no particular order."""
        mention("epoll", epoll)
        watched = (counter for counter in range(COUNTERS) if self.is_watched[epoll, counter])
        return tuple(counter for counter in watched if self.counts[counter] > 0)
