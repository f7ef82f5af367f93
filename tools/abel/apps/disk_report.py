"""Turns the figures of work on a disk into a table and a CSV file."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from abel import qemu
from abel.apps.disk import WORKLOADS, Figures, Results
from abel.report import tables


class Measure(NamedTuple):
    heading: str
    column: str  # of the CSV file
    value_of: Callable[[Figures], float | None]
    decimals: int
    has_ratio: bool = False


MEASURES = (
    Measure("kernel instr.", "kernel_instructions", lambda each: each.kernel_instructions, 0, True),
    Measure("flushes", "flushes", lambda each: each.requests.flushes, 3),
    Measure("writes", "writes", lambda each: each.requests.writes, 2),
    Measure("KiB", "kibibytes_written", lambda each: each.requests.kibibytes_written, 1),
    Measure("reads", "reads", lambda each: each.requests.reads, 2),
    Measure("µs", "microseconds", lambda each: each.seconds and each.seconds * 1e6, 0, True),
)


def publish(results: Results, directory: Path) -> None:
    tables.write_csv(
        directory / "results.csv",
        ["kernel", "workload", "unit", *(measure.column for measure in MEASURES)],
        (
            [kernel, name, WORKLOADS[name].unit, *_csv_cells(figures)]
            for (name, kernel), figures in results.figures.items()
        ),
    )
    headings = [
        heading
        for measure in MEASURES
        for heading in (f"{measure.heading}\nAbel", "Linux", *["ratio"] * measure.has_ratio)
    ]
    names = dict.fromkeys(name for name, _ in results.figures)
    rows = [_row(results, name) for name in names]
    tables.show("On an ext4 disk and one vCPU, per unit of work", [""], headings, rows)
    print("Instructions are counted, requests are counted by the emulated disk, and times are")
    print(f"taken under emulation. Ratios are Abel / Linux. The results are in {directory}")


def _csv_cells(figures: Figures) -> list[str]:
    values = (measure.value_of(figures) for measure in MEASURES)
    return ["" if value is None else f"{value:.4f}" for value in values]


def _row(results: Results, name: str) -> list[str]:
    cells = [f"{name}, per {WORKLOADS[name].unit}"]
    pair = [results.figures.get((name, kernel)) for kernel in qemu.KERNELS]
    for measure in MEASURES:
        abel, peer = values = [measure.value_of(each) if each else None for each in pair]
        cells += ["-" if value is None else f"{value:,.{measure.decimals}f}" for value in values]
        cells += [f"{abel / peer:.2f}" if abel and peer else "-"] * measure.has_ratio
    return cells
