"""Private regions that are moved, resized and emptied, and the heap.

A region has one page, or two if it is large. Its address leaves room for both.
"""

from typing import Annotated

from abel.commuter.model import (
    Error,
    Map,
    Model,
    Struct,
    Table,
    assume,
    call,
    distinguish,
    mention,
    negation,
)
from abel.commuter.models.state import ZEROS, Address, Page, Pid

Pages = Annotated[int, range(3)]


class Region(Struct):
    contents: Page  # of its first page
    is_large: bool


class Process(Struct):
    regions: Map[Address, Region]
    heap: Pages

    def region(self, address: Address, otherwise: str) -> Region:
        if address not in self.regions:
            raise Error(otherwise)
        return self.regions[address]


class Memory(Model):
    processes: Table[Pid, Process]

    @call
    def mremap_move(self, pid: Pid, address: Address, new: Address) -> None:
        """A small region, to a fixed address at which there is no large one."""
        assume(address != new)
        process = self.processes[pid]
        if new in process.regions:
            assume(negation(process.regions[new].is_large))
        region = process.region(address, "EFAULT")
        assume(negation(region.is_large))
        process.regions[new] = region
        del process.regions[address]

    @call
    def mremap_resize(self, pid: Pid, address: Address, grow: bool) -> None:
        """In place, from one size to the other."""
        region = self.processes[pid].region(address, "EFAULT")
        assume(region.is_large != grow)
        distinguish(grow)
        region.is_large = grow

    @call
    def madvise(self, pid: Pid, address: Address) -> None:
        """MADV_DONTNEED."""
        self.processes[pid].region(address, "ENOMEM").contents = ZEROS

    @call
    def brk(self, pid: Pid, pages: Pages | None) -> int:
        """Sets the size of the heap, or with None asks for it."""
        mention("heap", pid)
        process = self.processes[pid]
        if pages is not None:
            distinguish(pages < process.heap)
            distinguish(pages > process.heap)
            process.heap = pages
        return process.heap

    @call
    def munmap(self, pid: Pid, address: Address) -> None:
        self.processes[pid].regions.discard(address)

    @call
    def memread(self, pid: Pid, address: Address) -> Page:
        return self.processes[pid].region(address, "SIGSEGV").contents

    @call
    def memwrite(self, pid: Pid, address: Address, page: Page) -> None:
        self.processes[pid].region(address, "SIGSEGV").contents = page
