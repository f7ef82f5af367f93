"""Runs mtrace-replay, and turns its cycles and numbers into seconds and causes."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Literal, NamedTuple

from abel.base import processes
from abel.base.errors import AbelError
from abel.base.paths import built
from abel.mtrace import session
from abel.mtrace.naming import KERNEL_HALF, Use
from abel.qemu import Kernel
from abel.scale.machines import Model

TICKS_PER_SECOND = 250  # on both kernels
LINES_IN_PAGE = 64

Played = dict[str, Any]  # as mtrace-replay wrote it


@dataclass(frozen=True)
class Cause:
    kind: Literal["line", "lock", "serial"]
    seconds: float  # that all cores together lost
    count: int  # of a line's transfers, or of waits for a lock
    false_sharing: bool
    uses: Sequence[Use]  # worst first; `times` is the cycles lost there, and `core` an example


class Core(NamedTuple):
    seconds: float  # until it finished
    operations: int


@dataclass(frozen=True)
class Replay:
    heading: session.Heading
    each_core: Sequence[Core]
    instructions: int
    spent: Mapping[str, float]  # seconds of all cores together, by activity
    causes: Sequence[Cause]  # worst first
    bases: Mapping[int, int]  # of each core's %gs segment, for naming
    broken_locks: int  # how often a core was let past a held lock, to end a deadlock

    @property
    def cores(self) -> int:
        return len(self.each_core)

    @property
    def seconds(self) -> float:
        return max(core.seconds for core in self.each_core)

    @property
    def operations(self) -> int:
        return sum(core.operations for core in self.each_core)


def play(
    trace: Path, kernel: Kernel, model: Model, cores: int, independent: bool = False
) -> Played:
    result = processes.run(
        [built("mtrace-replay"), trace, "independent" if independent else "whole"],
        input=_description(kernel, model, cores),
    )
    if result.returncode != 0:
        raise AbelError(f"cannot replay a trace: {result.stderr.strip() or result.returncode}")
    played: Played = json.loads(result.stdout)
    return played


def interpret(played: Played, report: session.Report, model: Model) -> Replay:
    """`report` is what record mode said about the trace."""
    end = max(core["cycles"] for core in played["cores"])
    spent: Counter[str] = Counter()
    for core in played["cores"]:
        spent.update(core["spent"])
        spent["idle"] += end - core["cycles"]
    return Replay(
        session.Heading.of(report),
        [Core(core["cycles"] / model.hertz, core["operations"]) for core in played["cores"]],
        sum(core["instructions"] for core in played["cores"]),
        {activity: cycles / model.hertz for activity, cycles in spent.items()},
        [_cause(cause, report, model) for cause in played["causes"]],
        dict(report["bases"]),
        played["broken_locks"],
    )


def _description(kernel: Kernel, model: Model, cores: int) -> str:
    """As tools/mtrace/replay/machine.h reads it. Cores fill one die before the next."""
    dies = range((cores - 1) // model.cores_per_die + 1)
    numbers = [
        *(cores, model.cores_per_die, model.hertz / TICKS_PER_SECOND, int(kernel == "abel")),
        *(model.tlb_entries, *model.costs, len(model.caches), *chain(*model.caches)),
        *(row[model.distance(a, b)] for row in model.latencies for a in dies for b in dies),
    ]
    return " ".join(map(str, numbers))


def _cause(cause: Mapping[str, Any], report: session.Report, model: Model) -> Cause:
    labels = dict(report["labels"])
    uses = []
    for core, write, in_tick, site, address, line, cycles in cause["uses"]:
        pc, code = report["sites"][site]
        context = "timer" if in_tick else "kernel" if pc >= KERNEL_HALF else "user"
        label = labels.get(line // LINES_IN_PAGE, 0)
        uses.append(Use(core, bool(write), context, pc, code, address, label, round(cycles)))
    seconds = cause["cycles"] / model.hertz
    return Cause(cause["kind"], seconds, cause["count"], cause["false_sharing"], uses)
