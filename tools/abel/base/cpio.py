"""Writes cpio archives in the "newc" format, which both kernels unpack as their root."""

import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass

MAGIC = b"070701"


@dataclass(frozen=True)
class Entry:
    mode: int
    data: bytes = b""
    modified: int = 0


def file(data: bytes, permissions: int = 0o644) -> Entry:
    return Entry(stat.S_IFREG | permissions, data)


def directory(permissions: int = 0o755) -> Entry:
    return Entry(stat.S_IFDIR | permissions)


def symlink(target: str) -> Entry:
    return Entry(stat.S_IFLNK | 0o777, os.fsencode(target))


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _record(path: str, entry: Entry, inode: int) -> bytes:
    name = os.fsencode(path) + b"\0"
    owner, group, links, devices, checksum = 0, 0, 1, (0, 0, 0, 0), 0
    fields = (inode, entry.mode, owner, group, links, entry.modified, len(entry.data), *devices)
    header = b"".join(b"%08X" % field for field in (*fields, len(name), checksum))
    return _padded(MAGIC + header + name) + _padded(entry.data)


TRAILER = _record("TRAILER!!!", Entry(0), 0)


def archive(entries: Mapping[str, Entry], base: bytes = TRAILER) -> bytes:
    """The archive `base` with `entries` added. Sorting puts a directory before its contents."""
    first_inode = len(base)  # larger than any in base
    records = (
        _record(path.lstrip("/"), entries[path], inode)
        for inode, path in enumerate(sorted(entries), first_inode)
    )
    return b"".join((base.removesuffix(TRAILER), *records, TRAILER))


def listing(data: bytes) -> dict[str, int]:
    """The absolute path and the mode of each entry of an archive that `archive` wrote."""
    modes = {}
    offset = 0
    while offset < len(data) - len(TRAILER):
        fields = [int(data[at : at + 8], 16) for at in range(offset + 6, offset + 110, 8)]
        mode, size, name_end = fields[1], fields[6], offset + 110 + fields[11]
        modes["/" + os.fsdecode(data[offset + 110 : name_end - 1])] = mode
        offset = name_end + -name_end % 4 + size + -size % 4
    return modes
