"""The scripts of the model of timers. A timer is set by the first caller that names it."""

from collections.abc import Iterator
from typing import ClassVar

from abel.commuter.analyzer import Call
from abel.commuter.models.timers import Setting, TimerFd, Timers
from abel.commuter.testgen.scene import FIRST_FD, Numbering
from abel.commuter.testgen.spelling import FIRST_OBJECT_FD, Spelling, holds

MISSING_TIMER = 1_000_000

_TIMES = {
    Setting.DISARMED: "TIMER_ABSTIME [ ] 0",
    Setting.ARMED: "TIMER_ABSTIME [ skip:16 long:1000000000 ] 0",
    Setting.EXPIRED: "TIMER_ABSTIME [ skip:24 long:1 ] 0",
}
_CREATE_FD = "timerfd_create CLOCK_MONOTONIC O_NONBLOCK"
_CREATE = "timer_create CLOCK_MONOTONIC 0 [ int? ]"


class TimerSpelling(Spelling[Timers]):
    templates: ClassVar = {
        "timerfd_create": _CREATE_FD,
        "timerfd_settime": "timerfd_settime {fd} {arm}",
        "timerfd_gettime": "timerfd_gettime {fd} [ skip:16 long? ]",
        "read": "read {fd} [ long? ] 8",
        "timer_settime": "timer_settime {timer} {arm}",
        "timer_gettime": "timer_gettime {timer} [ skip:16 long? ]",
        "timer_delete": "timer_delete {timer}",
        "timer_create": _CREATE,
    }

    def __init__(self, state: Timers, calls: list[Call]) -> None:
        super().__init__(state, calls)
        self._fds, self._timers = Numbering(), Numbering()

    def word(self, call: Call, key: str) -> object:
        value = call.arguments[key]
        match key:
            case "fd":
                return self._fd(value)
            case "arm":
                return _TIMES[Setting.ARMED if holds(value) else Setting.DISARMED]
        number = self._timers(value)
        if value in self.state.processes[call.arguments["pid"]].is_armed:
            return f"$timer{number}.{self.process(call)}"
        return MISSING_TIMER + number

    def result(self, call: Call) -> str:
        match call.name:
            case "timerfd_create":
                return str(FIRST_FD)
            case "timerfd_gettime" | "timer_gettime":
                return r"0 \d\d+" if holds(call.result) else "0 0"
            case "read":
                return "8 1"
            case "timer_create":
                return r"0 \d+"
        return "0"

    def set_up(self) -> Iterator[str]:
        steps: dict[object, list[str]] = {}  # by object
        for caller, call in enumerate(self.calls):
            for key in call.arguments.keys() & {"fd", "timer"}:
                name = self.word(call, key)
                steps.setdefault(name, list(self._make(caller, call, key, str(name))))
        for each in steps.values():
            yield from each

    def checks(self, final: Timers) -> Iterator[Call]:
        if self.calls[1].name == "timer_create":  # it may be given an id that was just deleted
            return
        for call in self.calls:
            for key, name in (("fd", "timerfd_gettime"), ("timer", "timer_gettime")):
                if key in call.arguments and call.result is None:
                    yield Call(name, {each: call.arguments[each] for each in ("pid", key)})

    def _fd(self, fd: TimerFd) -> int:
        return FIRST_OBJECT_FD + self._fds(fd)

    def _make(self, caller: int, call: Call, key: str, name: str) -> Iterator[str]:
        value, timers = call.arguments[key], self.state.processes[call.arguments["pid"]].is_armed
        if key == "fd":
            yield f"install {name}: {_CREATE_FD}"
            if (setting := self.state.settings[value]) is not Setting.DISARMED:
                yield f"t{caller} do timerfd_settime {name} {_TIMES[setting]}"
        elif value in timers:
            yield f"p{self.process(call)} let {name.removeprefix('$')}: {_CREATE}"
            if holds(timers[value]):
                yield f"t{caller} do timer_settime {name} {_TIMES[Setting.ARMED]}"
