"""Says where a replay lost its time, by field and source line."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from abel import qemu
from abel.mtrace.images import Image
from abel.mtrace.naming import UNTYPED_MEMORY, USER_MEMORY, Access, Namer, data_of
from abel.mtrace.program import Frame, kernel_program
from abel.scale.replay import Cause, Replay

NAMES_SHOWN = 3
# The private parts of the C libraries' locks would say nothing, and nor would one core's number.
_DETAIL = re.compile(r"\.__\w+.*|\+\d+$| of core \d+$")

Shares = list[tuple[Access, float]]  # of all cores' time


class Place(NamedTuple):
    function: str
    source: str
    action: str  # such as "writes", or "" for code that merely ran
    share: float

    def __str__(self) -> str:
        where = Frame(_without_arguments(self.function), self.source)
        return f"{self.action} in {where}" if self.action else f"while {where} runs"


def _without_arguments(function: str) -> str:
    """Those of a template can fill several lines."""
    shorter = re.sub(r"<[^<>]*>", "", function)
    return function if shorter == function else _without_arguments(shorter)


@dataclass(frozen=True)
class Finding:
    kind: str  # true sharing, false sharing, lock or serial; or a part of Replay.spent that grew
    share: float  # of all cores' time
    data: str = ""
    places: Sequence[Place] = ()  # the costliest first

    def __str__(self) -> str:
        return _WORDING[self.kind].format(self.data)


_WORDING = {
    "true sharing": "sharing of {}",
    "false sharing": "false sharing of {}",
    "lock": "the lock {}",
    "serial": "idle cores, in serial stretches or for want of threads",
    "work": "more instructions than on the fewest cores",
    "memory": "more misses in caches and TLBs than on the fewest cores",
    "ticks": "more ticks and deferred work than on the fewest cores",
    "interrupts": "more interrupts than on the fewest cores",
}


def explain(
    machine: qemu.Machine, replays: Sequence[Replay], images: Iterable[Image]
) -> list[list[Finding]]:
    """For each replay. They come together, because source lines are best looked up in one batch."""
    uses = [use for replay in replays for cause in replay.causes for use in cause.uses]
    if not uses:
        return [[] for _ in replays]
    namer = Namer(machine.kernel, kernel_program(machine), uses, images)
    return [_findings(replay, namer) for replay in replays]


def _findings(replay: Replay, namer: Namer) -> list[Finding]:
    """The lines of one array, or of one field in many objects, make one finding."""
    merged: dict[tuple[str, str, str], Shares] = defaultdict(list)
    for cause in replay.causes:
        shares = _shares(cause, replay, namer)
        if not shares:
            continue
        accesses = [access for access, _ in shares]
        data = "" if cause.kind == "serial" else _data(accesses, cause)
        is_vague = data in (USER_MEMORY, UNTYPED_MEMORY)
        merged[_kind(cause), data, accesses[0].place * is_vague] += shares
    return [
        Finding(kind, sum(share for _, share in shares), data, _places(kind, shares))
        for (kind, data, _), shares in merged.items()
    ]


def _shares(cause: Cause, replay: Replay, namer: Namer) -> Shares:
    whole = cause.seconds / (replay.seconds * replay.cores)
    uses = [use for use in cause.uses if use.times and use.pc]
    cycles = sum(use.times for use in uses)
    return [(namer.access(use, replay.bases), whole * use.times / cycles) for use in uses]


def _kind(cause: Cause) -> str:
    if cause.kind != "line":
        return cause.kind
    return "false sharing" if cause.false_sharing else "true sharing"


def _data(accesses: Sequence[Access], cause: Cause) -> str:
    general = (re.sub(r"\[\d+\]", "[*]", _DETAIL.sub("", name)) for name in data_of(accesses))
    names = list(dict.fromkeys(general))
    if cause.kind == "lock":
        return names[0]
    return ", ".join(sorted(names[:NAMES_SHOWN])) + ", ..." * (len(names) > NAMES_SHOWN)


def _places(kind: str, shares: Shares) -> list[Place]:
    """A serial stretch goes by function, with its busiest line. The others go by line."""
    groups: dict[tuple[str, str, str], dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for access, share in shares:
        if kind == "serial":
            key = access.function, "", ""
        else:
            action = "waits" if kind == "lock" else "writes" if access.write else "reads"
            key = access.function, access.source, action
        groups[key][access.source] += share
    places = [
        Place(function, max(sources, key=sources.__getitem__), action, sum(sources.values()))
        for (function, _, action), sources in groups.items()
    ]
    return sorted(places, key=lambda place: -place.share)


def growth(replay: Replay, base: Replay, work_ratio: float) -> Iterator[Finding]:
    """What cores spend on their own beyond `base`, for `work_ratio` times its operations."""
    for part in ("work", "memory", "ticks", "interrupts"):
        extra = replay.spent[part] - base.spent[part] * work_ratio
        if extra > 0:
            yield Finding(part, extra / (replay.seconds * replay.cores))
