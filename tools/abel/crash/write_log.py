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
_COMMIT_BLOCK = struct.pack(">II", 0xC03B3998, 2)  # how the journal's begins


@dataclass(frozen=True)
class Write:
    offset: int
    data: bytes


@dataclass(frozen=True)
class Epoch:
    at_risk: list[Write]  # those that a power cut may keep or lose, in the order of finishing
    secured: list[Write]  # those of them that are durable at its end


def recorder(log: Path) -> disks.Node:
    return {"driver": "blklogwrites", "log": disks.file_node(log), "log-sector-size": SECTOR}


def epochs(log: Path, bus: disks.Bus) -> Iterator[Epoch]:
    """One ends wherever some writes become durable. None does at the end of the last.

    On NVMe, Abel writes a commit block with forced unit access, and no flush follows. QEMU does not
    log that flag, so it is taken for granted there.
    """
    writes: list[Write] = []
    with log.open("rb") as file:
        file.seek(SECTOR)
        while entry := file.read(SECTOR):
            first, count, flags = _ENTRY.unpack_from(entry)
            if flags & _FLUSH:
                yield Epoch(writes, writes)
                writes = []
                continue
            write = Write(first * SECTOR, file.read(count * SECTOR))
            if bus == "nvme" and write.data.startswith(_COMMIT_BLOCK):
                yield Epoch([*writes, write], [write])
            else:
                writes.append(write)
    yield Epoch(writes, [])


def in_blocks(writes: Sequence[Write], size: int) -> list[Write]:
    """A disk may keep any part of a request."""
    return [
        Write(write.offset + at, write.data[at : at + size])
        for write in writes
        for at in range(0, len(write.data), size)
    ]


def subsets(writes: Sequence[Write], most: int, dice: random.Random) -> Iterator[list[Write]]:
    """First the empty one. The whole is left out, since the next epoch can reach that state."""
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
