"""Runs mtrace-replay, and turns its cycles into throughput."""

import subprocess
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from abel.errors import AbelError
from abel.paths import built
from abel.scale.machines import Model
from abel.scale.plan import Workload


class Core(NamedTuple):
    operations: int
    cycles: int  # until it finished the last of them


def replay(trace: Path, model: Model, cores: int, repeat: bool) -> list[Core]:
    result = subprocess.run(
        [built("mtrace-replay"), trace, "repeat" if repeat else "once"],
        input=model.description(cores),
        capture_output=True,
        text=True,
    )
    if result.returncode != 0:
        raise AbelError(f"cannot replay a trace: {result.stderr.strip() or result.returncode}")
    return [Core(*map(int, line.split())) for line in result.stdout.splitlines()]


def throughput_per_core(trace: Path, model: Model, cores: int, workload: Workload) -> float:
    """Operations in a second."""
    replayed = replay(trace, model, cores, repeat=workload.independent)[:: workload.stride]
    if not (all if workload.independent else any)(core.operations for core in replayed):
        raise AbelError(f"the trace of {workload.benchmark} {workload.mode} lacks operations")
    if workload.independent:
        return model.hertz * fmean(core.operations / core.cycles for core in replayed)
    # The emulator deals out work unevenly, so the core that finishes last may simply have had most.
    longest = max(core.cycles for core in replayed)
    cycles = sum(core.cycles or longest for core in replayed)
    return model.hertz * sum(core.operations for core in replayed) / cycles
