"""Turns the applications' figures into a table, a CSV file and plots."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from abel import qemu
from abel.apps.catalog import APPLICATIONS
from abel.apps.measure import SHARING_CPUS, Figures, Results
from abel.mtrace import ranking
from abel.report import plot, tables

Pairs = Mapping[str, Mapping[qemu.Kernel, Figures]]


class Measure(NamedTuple):
    heading: str
    column: str  # of the CSV file, and the name of the plot
    value_of: Callable[[Figures], float]
    method: str


MEASURES = (
    Measure(
        "kernel instr.",
        "kernel_instructions",
        lambda figures: figures.kernel_instructions,
        "counted on one vCPU",
    ),
    Measure(
        "µs",
        "microseconds",
        lambda figures: figures.seconds * 1e6,
        "timed under emulation on one vCPU",
    ),
    Measure(
        "contended lines",
        "contended_lines",
        lambda figures: figures.contended_lines,
        f"traced in the kernel on {SHARING_CPUS} vCPUs",
    ),
    Measure(
        "transfers",
        "line_transfers",
        lambda figures: figures.transfers,
        "an upper bound on how often those lines change cores",
    ),
)


def publish(results: Results, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for stale in directory.glob("*.svg"):
        stale.unlink()
    pairs: dict[str, dict[qemu.Kernel, Figures]] = {}
    for (name, kernel), figures in results.figures.items():
        pairs.setdefault(name, {})[kernel] = figures
    complete = {name: pair for name, pair in pairs.items() if len(pair) == len(qemu.KERNELS)}

    _write_csv(results, directory / "results.csv")
    (directory / "contention.txt").write_text("".join(f"{s}\n" for s in _contention(results)))
    for measure in MEASURES if complete else ():
        _draw(measure, complete, directory / f"{measure.column}.svg")

    headings = [
        heading
        for measure in MEASURES
        for heading in (f"{measure.heading}\nAbel", "Linux", "ratio")
    ]
    rows = [_row(name, pair) for name, pair in pairs.items()]
    tables.show("Applications, per unit of work", [""], headings, rows + _mean_rows(complete))
    for measure in MEASURES:
        print(f"{measure.column}: {measure.method}")
    print(f"Ratios are Abel / Linux. Results and plots are in {directory}")


def _ratio(measure: Measure, pair: Mapping[qemu.Kernel, Figures]) -> float | None:
    values = [measure.value_of(pair[kernel]) if kernel in pair else 0 for kernel in qemu.KERNELS]
    return values[0] / values[1] if all(values) else None


def _row(name: str, pair: Mapping[qemu.Kernel, Figures]) -> list[str]:
    cells = [f"{name}, per {APPLICATIONS[name].unit}"]
    for measure in MEASURES:
        cells += [f"{measure.value_of(pair[k]):,.0f}" if k in pair else "-" for k in qemu.KERNELS]
        cells.append(f"{ratio:.2f}" if (ratio := _ratio(measure, pair)) else "-")
    return cells


def _mean_rows(complete: Pairs) -> list[list[str]]:
    cells = [f"geometric mean of {len(complete)}"]
    for measure in MEASURES:
        ratios = [ratio for pair in complete.values() if (ratio := _ratio(measure, pair))]
        is_whole = ratios and len(ratios) == len(complete)
        cells += ["", "", f"{geometric_mean(ratios):.2f}" if is_whole else "-"]
    return [cells] if len(complete) > 1 else []


def _draw(measure: Measure, complete: Pairs, path: Path) -> None:
    bars = {
        kernel: {name: measure.value_of(pair[kernel]) for name, pair in complete.items()}
        for kernel in qemu.KERNELS
    }
    unit = f"{measure.column.replace('_', ' ')} / unit of work"
    plot.costs(path, "Applications", unit, bars, f"All {measure.method}.")


def _contention(results: Results) -> Iterator[str]:
    for (name, kernel), figures in results.figures.items():
        yield f"\n== {name} on {qemu.KERNEL_NAMES[kernel]}"
        yield from ranking.describe(figures.contention)


def _write_csv(results: Results, path: Path) -> None:
    columns = [measure.column for measure in MEASURES]
    tables.write_csv(
        path,
        ["kernel", "application", "unit", *columns, "user_instructions"],
        (
            [
                *(kernel, name, APPLICATIONS[name].unit),
                *(f"{measure.value_of(figures):.1f}" for measure in MEASURES),
                f"{figures.user_instructions:.1f}",
            ]
            for (name, kernel), figures in results.figures.items()
        ),
    )
