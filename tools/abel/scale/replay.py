"""Runs mtrace-replay, and turns its cycles into throughput."""

from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from abel.base import processes
from abel.base.errors import AbelError
from abel.base.paths import built
from abel.scale.machines import Model
from abel.scale.plan import Workload

FEWEST_OPERATIONS_TO_TRIM = 8  # for each core; fewer come in bursts, and have no steady middle


class Throughput(NamedTuple):
    """Operations in a second, on each core."""

    steady: float  # without the start and the end, in which cores that depend on others are idle
    whole: float


def replay(trace: Path, model: Model, cores: int, repeat: bool) -> list[list[int]]:
    """For each core, the cycles at which its operations finished."""
    result = processes.run(
        [built("mtrace-replay"), trace, "repeat" if repeat else "once"],
        input=model.description(cores),
    )
    if result.returncode != 0:
        raise AbelError(f"cannot replay a trace: {result.stderr.strip() or result.returncode}")
    ends: list[list[int]] = [[] for _ in range(cores)]
    for core, cycle in map(str.split, result.stdout.splitlines()):
        ends[int(core)].append(int(cycle))
    return ends


def throughput_per_core(trace: Path, model: Model, cores: int, workload: Workload) -> Throughput:
    replayed = replay(trace, model, cores, repeat=workload.independent)[:: workload.stride]
    if not (all if workload.independent else any)(replayed):
        raise AbelError(f"the trace of {workload.benchmark} {workload.mode} lacks operations")
    if workload.independent:
        rate = model.hertz * fmean(len(ends) / ends[-1] for ends in replayed)
        return Throughput(rate, rate)

    ends = sorted(chain(*replayed))
    whole = model.hertz * len(ends) / ends[-1] / len(replayed)
    if len(ends) < FEWEST_OPERATIONS_TO_TRIM * len(replayed):
        return Throughput(whole, whole)
    first, last = len(ends) // 4, len(ends) * 3 // 4
    steady = model.hertz * (last - first) / (ends[last] - ends[first]) / len(replayed)
    return Throughput(steady, whole)
