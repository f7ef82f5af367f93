"""Timer descriptors, which both processes have, and each process's POSIX timers.

An armed timer is set for one time in the far future, so none expires during a test.
"""

from enum import Enum

from abel.commuter.model import (
    Error,
    Map,
    Model,
    Opaque,
    Table,
    assume,
    call,
    choose,
    distinguish,
    negation,
)
from abel.commuter.models.state import Opener, Pid


class TimerFd(Opaque): ...


class TimerId(Opaque): ...


class Setting(Enum):
    DISARMED = 0
    ARMED = 1
    EXPIRED = 2  # and not yet read


class Process(Opener):
    is_armed: Map[TimerId, bool]

    def look_up(self, timer: TimerId) -> bool:
        if timer not in self.is_armed:
            raise Error("EINVAL")
        distinguish(self.is_armed[timer])
        return self.is_armed[timer]


class Timers(Model):
    settings: Table[TimerFd, Setting]
    processes: Table[Pid, Process]

    @call
    def timerfd_create(self, pid: Pid) -> int:
        return self.processes[pid].new_descriptor()

    @call
    def timerfd_settime(self, pid: Pid, fd: TimerFd, arm: bool) -> None:
        self.settings[fd] = Setting.ARMED if arm else Setting.DISARMED

    @call
    def timerfd_gettime(self, pid: Pid, fd: TimerFd) -> bool:
        return self.settings[fd] is Setting.ARMED

    @call
    def read(self, pid: Pid, fd: TimerFd) -> None:
        if self.settings[fd] is not Setting.EXPIRED:
            raise Error("EAGAIN")
        self.settings[fd] = Setting.DISARMED

    @call
    def timer_settime(self, pid: Pid, timer: TimerId, arm: bool) -> None:
        self.processes[pid].look_up(timer)
        distinguish(arm)
        self.processes[pid].is_armed[timer] = arm

    @call
    def timer_gettime(self, pid: Pid, timer: TimerId) -> bool:
        return self.processes[pid].look_up(timer)

    @call
    def timer_delete(self, pid: Pid, timer: TimerId) -> None:
        self.processes[pid].look_up(timer)
        del self.processes[pid].is_armed[timer]

    @call
    def timer_create(self, pid: Pid) -> TimerId:
        timer = choose(TimerId, "timer")
        assume(negation(self.processes[pid].is_armed.has(timer)))
        self.processes[pid].is_armed[timer] = False
        return timer
