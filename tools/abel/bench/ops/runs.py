"""Counts and times operations, each as a mode of callbench on one core."""

from collections.abc import Sequence

from abel import qemu
from abel.bench import measure
from abel.bench.measure import Case, Count
from abel.bench.plan import CALLS, Plan
from abel.report.progress import Progress

# Of guest time. That is five ticks, and so five epochs.
COUNTED_WINDOW = "--seconds=0.02"


def machine(kernel: qemu.Kernel, cpus: int = 1) -> qemu.Machine:
    return qemu.Machine(kernel, cpus, measure.MEMORY_MIB)


def windows(operations: Sequence[str], length: str = COUNTED_WINDOW) -> list[measure.Window]:
    return [(Case(CALLS, operation, 1), length) for operation in operations]


def count(
    guest: qemu.Machine, operations: Sequence[str], progress: Progress, window: str = COUNTED_WINDOW
) -> dict[str, Count]:
    counts = measure.count_windows(guest, windows(operations, window), progress)
    return {case.mode: found for case, found in counts.items()}


def microseconds(
    guest: qemu.Machine, operations: Sequence[str], plan: Plan, progress: Progress
) -> dict[str, float]:
    cases = [Case(CALLS, operation, 1) for operation in operations]
    rates = measure.time_cases(guest, cases, plan, progress)
    return {case.mode: 1e6 / rate for case, rate in rates.items()}
