"""What each operation costs on Abel and on Linux."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from abel.bench.ops import record, runs
from abel.bench.ops.catalog import FAMILIES, FAMILY_OF, is_of_facility
from abel.bench.plan import FULL
from abel.qemu import KERNELS, Kernel
from abel.report import plot, tables
from abel.report.progress import showing_progress

TIMED_SECONDS = 0.15


class Pair(NamedTuple):
    abel: float
    linux: float

    @property
    def ratio(self) -> float:
        return self.abel / self.linux

    def cells(self, decimals: int) -> list[str]:
        # No ratio to a figure that prints as zero.
        ratio = f"{self.ratio:.2f}" if round(self.linux, decimals) else "-"
        return [f"{self.abel:,.{decimals}f}", f"{self.linux:,.{decimals}f}", ratio]


Costs = dict[str, dict[str, Pair]]  # by operation, then by measure
DECIMALS = {"instructions": 0, "locked": 1, "microseconds": 2}


def count(operations: Sequence[str], recount_linux: bool) -> record.Counts:
    """Linux boots only for counts that are not recorded, unless it is to be recounted."""
    counts = {"linux": {} if recount_linux else record.read()["linux"], "abel": {}}
    missing = {kernel: [op for op in operations if op not in counts[kernel]] for kernel in KERNELS}
    with showing_progress(sum(map(len, missing.values()))) as progress:
        return {
            kernel: counts[kernel]
            | (
                runs.count(runs.machine(kernel), missing[kernel], progress)
                if missing[kernel]
                else {}
            )
            for kernel in KERNELS
        }


def time(operations: Sequence[str], kvm: bool) -> dict[Kernel, dict[str, float]]:
    plan = replace(FULL, timed_seconds=TIMED_SECONDS, kvm=kvm)
    with showing_progress(len(KERNELS) * len(operations) * plan.timed_runs) as progress:
        return {
            kernel: runs.microseconds(runs.machine(kernel), operations, plan, progress)
            for kernel in KERNELS
        }


def worst_first(counts: record.Counts, times: Mapping[Kernel, Mapping[str, float]]) -> Costs:
    costs: Costs = {}
    for operation, abel in counts["abel"].items():
        linux = counts["linux"][operation]
        costs[operation] = {
            "instructions": Pair(abel.instructions, linux.instructions),
            "locked": Pair(abel.locked, linux.locked),
        }
        if times:
            costs[operation]["microseconds"] = Pair(*(times[name][operation] for name in KERNELS))
    return dict(sorted(costs.items(), key=lambda item: -item[1]["instructions"].ratio))


def show(costs: Costs, recorded: record.Counts) -> None:
    for title, wanted in ("Per operation", False), ("Per operation of a facility in use", True):
        if part := {op: pairs for op, pairs in costs.items() if is_of_facility(op) == wanted}:
            _show_part(title, part, recorded)


def _show_part(title: str, costs: Costs, recorded: record.Counts) -> None:
    def change(operation: str) -> str:
        if operation not in recorded["abel"]:
            return ""
        now = costs[operation]["instructions"].abel
        return f"{now / recorded['abel'][operation].instructions - 1:+.0%}"

    measures = next(iter(costs.values()))
    tables.show(
        f"{title}, worst first. Ratios are Abel / Linux; the change is from Abel's record.",
        ["operation"],
        [
            *(cell for name in measures for cell in (f"{name}\nAbel", "Linux", "ratio")),
            "change",
        ],
        (
            [
                op,
                *(cell for name, pair in pairs.items() for cell in pair.cells(DECIMALS[name])),
                change(op),
            ]
            for op, pairs in costs.items()
        ),
    )
    _show_means(costs, [name for name in measures if name != "locked"])


def _show_means(costs: Costs, measures: Sequence[str]) -> None:
    groups = {family: [op for op in costs if FAMILY_OF.get(op) == family] for family in FAMILIES}
    groups["all"] = list(costs)
    rows = []
    for group, members in groups.items():
        if members:
            means = (geometric_mean(costs[op][name].ratio for op in members) for name in measures)
            rows.append([group, str(len(members)), *(f"{1 / mean:.2f}" for mean in means)])
    tables.show("Geometric means of Linux / Abel", ["family"], ["operations", *measures], rows)


def save(costs: Costs, directory: Path) -> None:
    columns = [f"{kernel}_{name}" for name in next(iter(costs.values())) for kernel in KERNELS]
    tables.write_csv(
        directory / "costs.csv",
        ["operation", "family", *columns],
        (
            [
                op,
                FAMILY_OF.get(op, ""),
                *(f"{cost:.3f}" for pair in pairs.values() for cost in pair),
            ]
            for op, pairs in costs.items()
        ),
    )
    ratios = {
        name: {op: pairs[name].ratio for op, pairs in costs.items()}
        for name in next(iter(costs.values()))
        if name != "locked"
    }
    plot.ratios(directory / "costs.svg", "The cost of each operation", ratios, "On one core.")
