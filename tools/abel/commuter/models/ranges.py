"""Calls on ranges of many pages, in one process with one file.

Memory and the file come in blocks, and a call covers two of them. So two ranges can be the same,
overlap or lie apart, and a range can hold a hole or cross the end of the file.
"""

from typing import Annotated

from abel.commuter.model import (
    Error,
    Map,
    Model,
    Struct,
    assume,
    call,
    distinguish,
    implies,
    negation,
)
from abel.commuter.models.state import ZEROS, Inode, Offset, Page

SPAN = 2

Place = Annotated[int, range(4)]


class Block(Struct):
    writable: bool
    of_file: bool
    offset: Offset  # zero unless it is of the file
    contents: Page  # zeros if it is


class Ranges(Model):
    file: Inode
    memory: Map[int, Block]

    @call
    def pread(self, offset: Offset) -> tuple[Page | None, ...]:
        return tuple(self.file.read(offset + step) for step in range(SPAN))

    @call
    def pwrite(self, offset: Offset, page: Page) -> None:
        for step in range(SPAN):
            self.file.write(offset + step, page)

    @call
    def ftruncate(self, length: Offset) -> None:
        self.file.truncate(length)

    @call
    def mmap(self, place: Place, writable: bool, source: Place | None) -> None:
        """It is MAP_FIXED. The file is mapped shared, and anything else private."""
        distinguish(writable)
        if source is not None:
            self.file.accessed()
        for step in range(SPAN):
            offset = 0 if source is None else source + step
            self.memory[place + step] = Block(writable, source is not None, offset, ZEROS)

    @call
    def munmap(self, place: Place) -> None:
        for step in range(SPAN):
            self.memory.discard(place + step)

    @call
    def mprotect(self, place: Place, writable: bool) -> None:
        """As on Linux, it changes what precedes the first hole."""
        distinguish(writable)
        for step in range(SPAN):
            if place + step not in self.memory:
                raise Error("ENOMEM")
            distinguish(self.memory[place + step].writable)
            self.memory[place + step].writable = writable

    @call
    def memread(self, place: Place) -> Page:
        block = self.translate(place)
        return self.file.data[self.in_file(block)] if block.of_file else block.contents

    @call
    def memwrite(self, place: Place, page: Page) -> None:
        block = self.translate(place)
        if not block.writable:
            raise Error("SIGSEGV")
        if block.of_file:
            self.file.data[self.in_file(block)] = page
        else:
            block.contents = page

    def translate(self, place: int) -> Block:
        if place not in self.memory:
            raise Error("SIGSEGV")
        return self.memory[place]

    def in_file(self, block: Block) -> int:
        if block.offset >= self.file.data.length:
            raise Error("SIGBUS")
        return block.offset

    def invariant(self) -> None:
        assume(self.file.nlink == 1)
        for _, block in self.memory.used():
            assume(implies(block.of_file, block.contents == ZEROS))
            assume(implies(negation(block.of_file), block.offset == 0))
