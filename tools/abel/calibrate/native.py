"""Times programs on the host's own cores, among whatever else runs there.

A program takes many short samples, whose median preemption hardly moves. A virtual
machine has a worse problem: its CPUs wander between the real dies, and a transfer then takes
several times as long. So a transfer is timed between any two programs, and a run counts only if
the cores were as far apart as usual both before and after it.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median, median_low
from typing import NamedTuple

from abel.base import processes
from abel.base.errors import AbelError
from abel.base.paths import built

USUAL_WITHIN = 1.5  # times the median latency, either way
FEWEST_RUNS = 3  # of each program that count, or it is run again
FEWEST_ROUNDS = 3  # without preemption, for a workload's run to count


class Run(NamedTuple):
    cpus: tuple[int, ...]
    command: tuple[str, ...]  # one of the programs in user/calibrate, and its arguments

    def output(self) -> str:
        own = os.sched_getaffinity(0)
        os.sched_setaffinity(0, self.cpus)
        try:
            result = processes.run([built(f"root/bin/{self.command[0]}"), *self.command[1:]])
        finally:
            os.sched_setaffinity(0, own)
        if result.returncode != 0:
            reason = result.stderr.strip() or f"status {result.returncode}"
            raise AbelError(f"{' '.join(self.command)} failed on this host: {reason}")
        return result.stdout


def probe(cpus: Sequence[int], *words: object) -> Run:
    return Run(tuple(cpus), ("latencies", *map(str, words)))


def figures(output: str) -> dict[str, float]:
    """What a probe printed."""
    return {name: float(figure) for name, figure in map(str.split, output.splitlines())}


def whole_rounds(output: str) -> list[float]:
    """The seconds of a workload's rounds in which no thread was preempted."""
    rounds = map(str.split, output.splitlines())
    return [float(seconds) for seconds, preempted in rounds if preempted == "0"]


def is_usual(latency: float, usual: float) -> bool:
    return usual / USUAL_WITHIN <= latency <= usual * USUAL_WITHIN


@dataclass(frozen=True)
class Samples:
    outputs: Mapping[Run, Sequence[str]]  # those that count
    unsteady: Sequence[Run]  # none counted, so `outputs` has them all
    discarded: int
    transfer_seconds: Sequence[float]  # as timed between the programs
    others_running: int  # threads on the host, typically

    def median(self, run: Run, name: str) -> float:
        return median(figures(output)[name] for output in self.outputs[run])


def sample(
    runs: Sequence[Run],
    pair: tuple[int, int],
    passes: int,
    on_pass: Callable[[int], None],
    output_of: Callable[[Run], str] = Run.output,
) -> Samples:
    """Goes through the runs several times, so that each sees the host in many moods."""
    latencies: list[float] = []
    others: list[int] = []
    taken: dict[Run, list[tuple[str, float, float]]] = defaultdict(list)

    def time_transfer() -> None:
        others.append(_running_threads() - 1)
        latencies.append(figures(output_of(probe(pair, "distance")))["load_modified"])

    def counted(run: Run) -> list[str]:
        usual = median_low(latencies)
        return [
            output
            for output, *around in taken[run]
            if (len(run.cpus) == 1 or all(is_usual(each, usual) for each in around))
            and (run.command[0] != "contend" or len(whole_rounds(output)) >= FEWEST_ROUNDS)
        ]

    time_transfer()
    for number in range(2 * passes + 1):
        wanted = min(FEWEST_RUNS, passes)
        due = [run for run in runs if number < passes or len(counted(run)) < wanted]
        if due:
            on_pass(number)
        for run in due:
            output = output_of(run)
            time_transfer()
            taken[run].append((output, latencies[-2], latencies[-1]))
    outputs = {run: counted(run) or [each[0] for each in taken[run]] for run in runs}
    discarded = sum(len(taken[run]) - len(outputs[run]) for run in runs)
    unsteady = [run for run in runs if not counted(run)]
    return Samples(outputs, unsteady, discarded, latencies, median_low(others))


def _running_threads() -> int:
    return int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0])
