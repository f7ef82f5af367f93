"""Does an operation on Abel cost more among more things, or on a machine with more CPUs?"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from abel.base.errors import AbelError
from abel.bench import measure
from abel.bench.measure import Case
from abel.bench.ops import runs
from abel.bench.ops.catalog import LARGEST
from abel.bench.plan import CALLS
from abel.report import tables
from abel.report.progress import showing_progress

MEMORY_MIB = 6 * 1024  # for a file of 4 GiB
MANY_CPUS = 80
CPU_ROWS_SHOWN = 15


def with_size(names: Sequence[str], directory: Path) -> None:
    if unknown := [name for name in names if name not in LARGEST]:
        raise AbelError(f"{unknown[0]} is not one of {', '.join(LARGEST)}")
    sizes = {mode: (LARGEST[mode] // 10, LARGEST[mode]) for mode in names or LARGEST}
    windows = [
        (
            Case(CALLS, f"{mode}:{size}", 1),
            "--operations=1 --cold" if _is_whole(mode) else runs.COUNTED_WINDOW,
        )
        for mode, both in sizes.items()
        for size in both
    ]
    with showing_progress(len(windows)) as progress:
        guest = replace(runs.machine("abel"), memory_mib=MEMORY_MIB)
        counts = measure.count_windows(guest, windows, progress)

    def cost(mode: str, size: int) -> float:
        instructions = counts[Case(CALLS, f"{mode}:{size}", 1)].instructions
        return instructions / size if _is_whole(mode) else instructions

    rows = [(mode, n, cost(mode, tenth), cost(mode, n)) for mode, (tenth, n) in sizes.items()]
    tables.write_csv(directory / "growth.csv", ["mode", "n", "at_a_tenth", "at_n"], rows)
    tables.show(
        "Instructions on Abel; for many-*, for each of the N",
        ["mode"],
        ["N", "at N / 10", "at N", "ratio"],
        ([mode, f"{size:,}", *_cells(small, large)] for mode, size, small, large in rows),
    )


def with_cpus(operations: Sequence[str], directory: Path) -> None:
    with showing_progress(2 * len(operations)) as progress:
        one, many = (
            runs.count(runs.machine("abel", n), operations, progress) for n in (1, MANY_CPUS)
        )
    rows = [(op, one[op].instructions, many[op].instructions) for op in operations]
    rows.sort(key=lambda row: row[1] / row[2])
    tables.write_csv(directory / "cpus.csv", ["operation", "cpus_1", f"cpus_{MANY_CPUS}"], rows)
    tables.show(
        "Instructions on Abel that grow most with CPUs",
        ["operation"],
        ["1 CPU", f"{MANY_CPUS} CPUs", "ratio"],
        ([operation, *_cells(small, large)] for operation, small, large in rows[:CPU_ROWS_SHOWN]),
    )


def _is_whole(mode: str) -> bool:
    return mode.startswith("many-")


def _cells(small: float, large: float) -> list[str]:
    return [f"{small:,.0f}", f"{large:,.0f}", f"{large / small:.2f}"]
