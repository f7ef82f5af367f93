"""The scripts of the model of signals."""

from collections.abc import Iterator
from itertools import compress
from typing import ClassVar

from abel.commuter.analyzer import Call
from abel.commuter.model import negation
from abel.commuter.models.signals import SIGNALS, Signals
from abel.commuter.testgen.scene import least
from abel.commuter.testgen.spelling import Spelling, holds

_NAMES = ("SIGUSR1", "SIGUSR2")
_NUMBERS = (10, 12)
_BITS = tuple(1 << (number - 1) for number in _NUMBERS)


def _action(ignore: bool) -> str:
    return f"[ long:{'SIG_IGN' if holds(ignore) else 'HANDLER'} long:SA_RESTORER long:RESTORER ] 0"


def _set(bits: int) -> str:
    return f"[ long:{bits:#x} ]"


class SignalSpelling(Spelling[Signals]):
    templates: ClassVar = {
        "sigaction": "rt_sigaction {signal} {ignore} 8",
        "sigprocmask": "rt_sigprocmask {block} {set} 0 8",
        "kill": "kill {process} {signal}",
        "tgkill": "tgkill {process} {thread} {signal}",
        "sigpending": "rt_sigpending [ long? ] 8",
        "sigtimedwait": "rt_sigtimedwait {set} 0 [ long long ] 8",
    }
    symmetric = ("signal",)

    def word(self, call: Call, key: str) -> object:
        given = call.arguments
        match key:
            case "signal":
                return _NAMES[least(given[key])]
            case "set":
                return _set(_BITS[least(given["signal"])])
            case "ignore":
                return "0 [ long? ]" if given[key] is None else _action(given[key])
            case "block":
                return "SIG_BLOCK" if holds(given[key]) else "SIG_UNBLOCK"
        thread = (call is self.calls[1]) ^ holds(given["to_other"])
        return f"$thread{thread:d}" if key == "thread" else f"$process{self._process_of(thread)}"

    def result(self, call: Call) -> str:
        match call.name:
            case "sigaction" if call.result is not None:
                return "0 1" if holds(call.result) else r"0 \d\d+"
            case "sigpending":
                return f"0 {sum(compress(_BITS, map(holds, call.result)))}"
            case "sigtimedwait":
                return str(_NUMBERS[least(call.result)])
        return "0"

    def set_up(self) -> Iterator[str]:
        """Both signals start blocked. What the path leaves open stays so, with nothing pending."""
        yield f"do rt_sigprocmask SIG_BLOCK {_set(sum(_BITS))} 0 8"
        for number, pid in enumerate(self.pids):
            process = self.state.processes[pid]
            yield f"p{number} let process{number}: getpid"
            for signal, name in enumerate(_NAMES):
                yield f"p{number} do rt_sigaction {name} {_action(process.ignored[signal])} 8"
                if holds(process.pending[signal]):
                    yield f"p{number} do kill $process{number} {name}"
        for number, thread in enumerate(self.state.threads):
            yield f"t{number} let thread{number}: gettid"
            for signal in range(SIGNALS):
                if holds(thread.pending[signal]):
                    target = f"$process{self._process_of(number)} $thread{number}"
                    yield f"t{number} do tgkill {target} {_NAMES[signal]}"
                if holds(negation(thread.blocked[signal])):
                    yield f"t{number} do rt_sigprocmask SIG_UNBLOCK {_set(_BITS[signal])} 0 8"

    def checks(self, final: Signals) -> Iterator[Call]:
        for pid in self.pids:
            yield Call("sigpending", {"pid": pid})
            yield Call("sigaction", {"pid": pid, "signal": 0, "ignore": None})

    def _process_of(self, thread: int) -> int:
        return self.process(self.calls[thread])
