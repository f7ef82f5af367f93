"""What a recovered tree must hold, given how far its workload is known to have got.

The names are as they were after some step, no earlier than the last fsync. Each file has the bytes
of its last fsync, except where a later step changed them: there it has the old, the new, or zeros.
"""

import os
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from abel.crash.workloads import Step, Workload, read_tree


@dataclass(frozen=True)
class Found:
    mode: int
    data: bytes  # a file's bytes, or a link's target
    xattrs: frozenset[tuple[str, str]] = frozenset()


def found_in(root: Path) -> dict[str, Found]:
    def data(path: Path, mode: int) -> bytes:
        if stat.S_ISLNK(mode):
            return os.fsencode(path.readlink())
        return path.read_bytes() if stat.S_ISREG(mode) else b""

    return {
        name: Found(each.st_mode, data(path, each.st_mode)) for name, path, each in read_tree(root)
    }


def breach(workload: Workload, finished: int, found: Mapping[str, Found]) -> str | None:
    """`finished` is the last step that is known to have returned."""
    promised = max((at for at in range(finished + 1) if workload[at].promises_names), default=0)
    reasons = []
    for at in range(promised, len(workload)):
        if _has_names_of(workload[at], found):
            reasons.append(_wrong_file(workload, finished, at, found))
    if not reasons:
        return f"the names {sorted(found)} are of no step from {promised} on"
    return reasons[0] if all(reasons) else None


def _has_names_of(step: Step, found: Mapping[str, Found]) -> bool:
    # debugfs extracts no FIFOs.
    wanted = {name: entry for name, entry in step.tree.items() if not stat.S_ISFIFO(entry.mode)}
    return wanted.keys() == found.keys() and all(
        stat.S_IFMT(entry.mode) == stat.S_IFMT(found[name].mode)
        and (not entry.target or os.fsencode(entry.target) == found[name].data)
        for name, entry in wanted.items()
    )


def _wrong_file(
    workload: Workload, finished: int, at: int, found: Mapping[str, Found]
) -> str | None:
    for name, entry in workload[at].tree.items():
        if not entry.file:
            continue
        synced = [n for n in range(finished + 1) if entry.file in workload[n].promised_files]
        replacing = [
            n for n in range(1, at + 1) if _replaces(workload[n - 1], workload[n], entry.file)
        ]
        since = max([0, *synced, *replacing])
        versions = [step.contents.get(entry.file, b"") for step in workload[since:]]
        if any(entry.file == step.emptied_file for step in workload[since + 1 :]):
            versions.append(b"")
        if not _is_blend(found[name].data, versions):
            return (
                f"{name} has {len(found[name].data)} bytes that are not as promised at step {since}"
            )
        fully_synced = max([0, *(n for n in synced if workload[n].promises_names)])
        states = [
            each
            for step in workload[fully_synced:]
            for each in step.tree.values()
            if each.file == entry.file
        ]
        if all(found[name].mode != each.mode for each in states):
            return f"{name} has the mode {found[name].mode:o}"
        if all(found[name].xattrs != each.xattrs for each in states):
            return f"{name} has the attributes {sorted(found[name].xattrs)}"
    return None


def _replaces(before: Step, after: Step, file: int) -> bool:
    return after.command.startswith("mv ") and any(
        entry.file == file and name in before.tree and before.tree[name].file != file
        for name, entry in after.tree.items()
    )


def _is_blend(data: bytes, versions: Sequence[bytes]) -> bool:
    if data in versions:
        return True
    shortest = min(map(len, versions))
    return shortest <= len(data) <= max(map(len, versions)) and all(
        any(version[at : at + 1] == data[at : at + 1] for version in versions)
        or (byte == 0 and at >= shortest)
        for at, byte in enumerate(data)
    )
