"""Turns the plugin's addresses into variables, fields, functions and source lines."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from abel.mtrace.images import Image, Site, UserCode
from abel.mtrace.program import Frame, Frames, Program, own_frame
from abel.mtrace.symbols import ADDRESS_MASK
from abel.qemu import Kernel

PAGE_SIZE = 4096
KERNEL_HALF = 1 << 63
USER_MEMORY = "user memory"
UNTYPED_MEMORY = "kernel memory"


class Region(NamedTuple):
    start: int
    name: str
    is_array: bool = False  # of the type that `name` names


# For addresses that have no symbol or label. Each region reaches to the next.
REGIONS: dict[Kernel, list[Region]] = {
    "abel": [
        Region(KERNEL_HALF, UNTYPED_MEMORY),
        Region(0xFFFF_C000_0000_0000, "Page", is_array=True),
        Region(0xFFFF_E000_0000_0000, "kernel stack"),
        Region(0xFFFF_FFFF_8000_0000, UNTYPED_MEMORY),
    ],
    "linux": [
        Region(KERNEL_HALF, UNTYPED_MEMORY),
        Region(0xFFFF_C900_0000_0000, "kernel stack or vmalloc area"),
        Region(0xFFFF_EA00_0000_0000, "struct page"),
        Region(0xFFFF_EB00_0000_0000, UNTYPED_MEMORY),
    ],
}


class Use(NamedTuple):
    """As tools/mtrace/lines.c prints it."""

    core: int
    write: bool
    context: str
    pc: int
    code: int
    address: int
    label: int
    times: int


@dataclass(frozen=True)
class Access:
    core: int
    write: bool
    context: str  # user, syscall, fault, shootdown, timer, interrupt, or kernel for none of them
    data: str
    frames: Frames

    @property
    def function(self) -> str:
        """The function that has a symbol, into which any others were inlined."""
        return self.frames[-1].function

    @property
    def source(self) -> str:
        return own_frame(self.frames).source

    @property
    def place(self) -> str:
        return str(Frame(self.function, self.source))

    @property
    def action(self) -> str:
        return f"core {self.core} {'writes' if self.write else 'reads'} in {self.function}"

    def __str__(self) -> str:
        return f"{self.action} ({self.source})" if self.source else self.action


class Namer:
    """Takes all the uses at the start, because source lines are best looked up in one batch."""

    def __init__(
        self, kernel: Kernel, program: Program, uses: Iterable[Use], images: Iterable[Image] = ()
    ) -> None:
        self._regions = REGIONS[kernel]
        self._kernel = program
        self._data: dict[tuple[int, int], str] = {}
        sites = {Site(use.pc, use.code) for use in uses}
        self._kernel_frames = program.frames(pc for pc, _ in sites if pc >= KERNEL_HALF)
        self._user = UserCode(images, (site for site in sites if site.pc < KERNEL_HALF))

    def access(self, use: Use, bases: Mapping[int, int]) -> Access:
        """`bases` gives the base of each core's %gs segment."""
        variable = None
        if use.pc >= KERNEL_HALF:
            frames = self._kernel_frames[use.pc]
        else:
            site = Site(use.pc, use.code)
            frames, variable = self._user.frames(site), self._user.variable(site, use.address)
        if use.address < KERNEL_HALF:
            return Access(use.core, use.write, use.context, variable or USER_MEMORY, frames)
        return Access(use.core, use.write, use.context, self._kernel_data(use, bases), frames)

    def _kernel_data(self, use: Use, bases: Mapping[int, int]) -> str:
        for core, base in bases.items():
            if (address := (use.address - base) & ADDRESS_MASK) in self._kernel.symbols.per_core:
                return f"{self._name(address, 0)} of core {core}"
        return self._name(use.address, use.label)

    def _name(self, address: int, label: int) -> str:
        if (address, label) not in self._data:
            self._data[address, label] = (
                self._kernel.variable_at(address)
                or self._kernel.field_in_labelled_page(label, address % PAGE_SIZE)
                or self._name_by_region(address)
            )
        return self._data[address, label]

    def _name_by_region(self, address: int) -> str:
        region = max((r for r in self._regions if r.start <= address), default=self._regions[0])
        if region.is_array:
            return self._kernel.field_in_array(region.name, address - region.start)
        return region.name


def data_of(accesses: Iterable[Access]) -> list[str]:
    """The distinct names that accesses to one line give it, without vague ones if it has better."""
    names = list(dict.fromkeys(access.data for access in accesses))
    return [name for name in names if name not in (USER_MEMORY, UNTYPED_MEMORY)] or names
