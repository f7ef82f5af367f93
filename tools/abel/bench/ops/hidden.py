"""What each operation does that a count of instructions hides, on Abel and on Linux."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

from abel.bench import measure
from abel.bench.ops import runs
from abel.bench.ops.catalog import FAMILY_OF
from abel.mtrace.count import HIDDEN_NAMES, Hidden
from abel.qemu import KERNELS, Kernel
from abel.report import tables
from abel.report.progress import showing_progress

RECORD = Path(__file__).with_name("linux_hidden.csv")
EVENTS = [name for name in Hidden._fields if name not in ("lines", "footprint")]
EVENT_DECIMALS = 1  # finer than this, a count is the timer's ticks and not the operation

Counts = Mapping[Kernel, Mapping[str, Hidden]]


def count(operations: Sequence[str], recount_linux: bool) -> Counts:
    """Linux boots only for counts that are not recorded, unless it is to be recounted."""
    counts: dict[Kernel, dict[str, Hidden]] = {"abel": {}, "linux": {} if recount_linux else read()}
    missing = {kernel: [op for op in operations if op not in counts[kernel]] for kernel in KERNELS}
    with showing_progress(sum(map(len, missing.values()))) as progress:
        for kernel in filter(missing.get, KERNELS):
            windows = runs.windows(missing[kernel])
            found = measure.count_hidden(runs.machine(kernel), windows, progress)
            counts[kernel] |= {case.mode: hidden for case, hidden in found.items()}
    return counts


def read() -> dict[str, Hidden]:
    _, *rows = csv.reader(RECORD.read_text().splitlines())
    return {operation: Hidden(*map(float, cells)) for operation, *cells in rows}


def record(linux: Mapping[str, Hidden]) -> None:
    merged = {**read(), **linux}
    rows = ([op, *_cells(merged[op])] for op in FAMILY_OF if op in merged)
    tables.write_csv(RECORD, ["operation", *Hidden._fields], rows)


def _cells(hidden: Hidden) -> list[str]:
    return [f"{figure:.3f}".rstrip("0").rstrip(".") for figure in hidden]


def above_linux(counts: Counts, name: str) -> list[str]:
    """The operations in which Abel has more of one of the EVENTS."""

    def shown(kernel: Kernel, operation: str) -> float:
        return round(float(getattr(counts[kernel][operation], name)), EVENT_DECIMALS)

    return [op for op in counts["abel"] if shown("abel", op) > shown("linux", op)]


def show(counts: Counts) -> None:
    def cell(kernel: Kernel, operation: str, name: str) -> str:
        decimals = EVENT_DECIMALS if name in EVENTS else 0
        return f"{getattr(counts[kernel][operation], name):,.{decimals}f}"

    headings = (HIDDEN_NAMES[name].replace(" ", "\n") for name in Hidden._fields)
    tables.show(
        "What instructions hide, per operation. The footprint is in lines, for the whole window.",
        ["operation"],
        [cell for heading in headings for cell in (f"{heading}\nAbel", "Linux")],
        (
            [op, *(cell(kernel, op, name) for name in Hidden._fields for kernel in KERNELS)]
            for op in counts["abel"]
        ),
    )
    for name in EVENTS:
        above = ", ".join(above_linux(counts, name)) or "no operation"
        print(f"More {HIDDEN_NAMES[name]} than Linux: {above}")


def save(counts: Counts, directory: Path) -> None:
    tables.write_csv(
        directory / "hidden.csv",
        ["operation", "kernel", *Hidden._fields],
        ([op, kernel, *_cells(counts[kernel][op])] for op in counts["abel"] for kernel in KERNELS),
    )
