"""The scripts of the model of memory."""

from collections.abc import Iterator
from typing import ClassVar

from abel.commuter.analyzer import Call
from abel.commuter.models.memory import Memory
from abel.commuter.models.state import ZEROS, Address
from abel.commuter.testgen.calls import PAGE
from abel.commuter.testgen.scene import Numbering, least
from abel.commuter.testgen.spelling import Spelling, holds

_SIZES = {True: f"{PAGE} {2 * PAGE}", False: f"{2 * PAGE} {PAGE}"}  # old and new, by `grow`


class MemorySpelling(Spelling[Memory]):
    templates: ClassVar = {
        "mremap_move": "mremap {address} 4096 4096 MREMAP_MAYMOVE|MREMAP_FIXED {new}",
        "mremap_resize": "mremap {address} {grow} 0",
        "madvise": "madvise {address} 4096 MADV_DONTNEED",
        "brk": "brk {pages}",
        "munmap": "munmap {address} 8192",
        "memread": "memread {address}",
        "memwrite": "memwrite {address} {page}",
    }

    def __init__(self, state: Memory, calls: list[Call]) -> None:
        super().__init__(state, calls)
        self._addresses, self._pages = (Numbering(), Numbering()), Numbering(ZEROS)

    def word(self, call: Call, key: str) -> object:
        value = call.arguments[key]
        match key:
            case "grow":
                return _SIZES[holds(value)]
            case "pages":
                return 0 if value is None else f"HEAP+{least(value) * PAGE}"
            case "page":
                return self._pages(value)
        return self._address(self.process(call), value)

    def result(self, call: Call) -> str:
        match call.name:
            case "mremap_move":
                return str(self.word(call, "new"))
            case "mremap_resize":
                return str(self.word(call, "address"))
            case "brk":
                return rf"HEAP\+{least(call.result) * PAGE}"
            case "memread":
                return str(self._pages(call.result))
        return "0"

    def set_up(self) -> Iterator[str]:
        for number, pid in enumerate(self.pids):
            process = self.state.processes[pid]
            for address, region in process.regions.used():
                at, contents = self._address(number, address), self._pages(region.contents)
                yield f"p{number} anonymous {at} PROT_READ|PROT_WRITE {contents}"
                if holds(region.is_large):
                    yield f"p{number} do mremap {at} {_SIZES[True]} 0"
                    yield f"p{number} do memwrite {at}+{PAGE} 1"
            for page in range(least(process.heap)):
                yield f"p{number} do brk HEAP+{(page + 1) * PAGE}"
                yield f"p{number} do memwrite HEAP+{(page + 1) * PAGE - 1} 1"

    def checks(self, final: Memory) -> Iterator[Call]:
        for call in self.calls:
            for key in ("address", "new"):
                if key in call.arguments and call.result is None:
                    given = {"pid": call.arguments["pid"], "address": call.arguments[key]}
                    yield Call("memread", given)

    def _address(self, process: int, address: Address) -> str:
        return f"@{2 * self._addresses[process](address)}"
