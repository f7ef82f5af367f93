"""The log of QEMU's blklogwrites, and the states in which a power cut could leave the disk."""

import random
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from abel.guest import disks

SECTOR = 512
_ENTRY = struct.Struct("<QQQ")  # the first sector, the count of sectors, and flags
_FLUSH = 1


@dataclass(frozen=True)
class Write:
    offset: int
    data: bytes


def recorder(log: Path) -> disks.Node:
    return {"driver": "blklogwrites", "log": disks.file_node(log), "log-sector-size": SECTOR}


def epochs(log: Path) -> Iterator[list[Write]]:
    """The writes from each flush to the next, in the order in which they finished."""
    writes: list[Write] = []
    with log.open("rb") as file:
        file.seek(SECTOR)
        while entry := file.read(SECTOR):
            first, count, flags = _ENTRY.unpack_from(entry)
            if flags & _FLUSH:
                yield writes
                writes = []
            else:
                writes.append(Write(first * SECTOR, file.read(count * SECTOR)))
    yield writes


def in_blocks(writes: Sequence[Write], size: int) -> list[Write]:
    """A disk may keep any part of a request."""
    return [
        Write(write.offset + at, write.data[at : at + size])
        for write in writes
        for at in range(0, len(write.data), size)
    ]


def subsets(writes: Sequence[Write], most: int, dice: random.Random) -> Iterator[list[Write]]:
    """First the empty one. The whole is left out, since it is the next epoch's empty one."""
    count = len(writes)
    if 2**count - 1 <= most:
        for size in range(max(count, 1)):
            yield from map(list, combinations(writes, size))
        return
    yield []
    for lost in dice.sample(range(count), min(count, most // 2)):
        yield [*writes[:lost], *writes[lost + 1 :]]
    for _ in range(most - 1 - min(count, most // 2)):
        yield [write for write in writes if dice.random() < 0.5]
