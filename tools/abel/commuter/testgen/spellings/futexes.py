"""The scripts of the model of futexes. The words of each kind lie apart in one page."""

from collections.abc import Iterator
from typing import ClassVar

from abel.commuter.analyzer import Call
from abel.commuter.model import Table
from abel.commuter.models.futexes import Futex, Futexes, Word
from abel.commuter.testgen.calls import PAGE
from abel.commuter.testgen.scene import Numbering, least
from abel.commuter.testgen.spelling import Spelling, holds

SPACING = 128
EVERYONE = 99

_PRIVATE = {False: "|FUTEX_PRIVATE_FLAG", True: ""}


def _map(is_shared: bool) -> str:
    flags = f"{'MAP_SHARED' if is_shared else 'MAP_PRIVATE'}|MAP_ANONYMOUS|MAP_FIXED"
    return f"do mmap @{is_shared:d} {PAGE} PROT_READ|PROT_WRITE {flags} -1 0"


class FutexSpelling(Spelling[Futexes]):
    templates: ClassVar = {
        "futex_wait": "futex {word} FUTEX_WAIT_BITSET{scope} 0 [ long long:1 ] 0 -1",
        "futex_wake": "futex {word} FUTEX_WAKE{scope} {everyone}",
        "futex_requeue": f"futex {{word}} FUTEX_CMP_REQUEUE{{scope}} 1 {EVERYONE} {{other}} 0",
        "memwrite": "memwrite {word} {value}",
    }

    def __init__(self, state: Futexes, calls: list[Call]) -> None:
        super().__init__(state, calls)
        self._words = {False: Numbering(), True: Numbering()}

    def word(self, call: Call, key: str) -> object:
        given = call.arguments
        match key:
            case "scope":
                return _PRIVATE[holds(given["is_shared"])]
            case "everyone":
                return EVERYONE if holds(given[key]) else 1
            case "value":
                return int(holds(given[key]))
        return self._address(holds(given["is_shared"]), given[key])

    def result(self, call: Call) -> str:
        return "0" if call.result is None else str(least(call.result))

    def set_up(self) -> Iterator[str]:
        yield _map(is_shared=True)
        yield from self._futexes(0, True, self.state.shared)
        for process, pid in enumerate(self.pids):
            yield f"p{process} {_map(is_shared=False)}"
            yield from self._futexes(process, False, self.state.processes[pid].private)
        # A program has always used a word before it asks the kernel about it.
        for caller, call in enumerate(self.calls):
            yield f"t{caller} do memwrite @{holds(call.arguments['is_shared']):d}+{PAGE - 1} 0"

    def checks(self, final: Futexes) -> Iterator[Call]:
        for pid, is_shared in [(self.pids[0], True), *((pid, False) for pid in self.pids)]:
            for word, _ in final.futexes(pid, is_shared).used():
                given = {"pid": pid, "is_shared": is_shared, "word": word, "everyone": True}
                yield Call("futex_wake", given)

    def _address(self, is_shared: bool, word: Word) -> str:
        return f"@{is_shared:d}+{SPACING * self._words[is_shared](word)}"

    def _futexes(self, process: int, is_shared: bool, futexes: Table[Word, Futex]) -> Iterator[str]:
        for word, futex in futexes.used():
            address, value = self._address(is_shared, word), int(holds(futex.is_set))
            caller = self._caller_of(process, is_shared, address)
            if value:
                yield f"p{process} do memwrite {address} 1"
            wait = f"futex {address} FUTEX_WAIT{_PRIVATE[is_shared]} {value} 0"
            yield from [f"p{process} sleeper {caller}: {wait}"] * least(futex.sleepers)

    def _caller_of(self, process: int, is_shared: bool, address: str) -> int:
        def names_it(call: Call) -> bool:
            named = [self.word(call, key) for key in ("word", "other") if key in call.arguments]
            return address in named and (is_shared or self.process(call) == process)

        return self.first_caller(names_it)
