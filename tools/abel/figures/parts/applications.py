"""The nine applications: their kernel instructions, their time and their sharing."""

from collections.abc import Mapping, Sequence
from statistics import median

from abel import qemu
from abel.apps import measure
from abel.apps.catalog import APPLICATIONS
from abel.figures.catalog import Data, Lines, block, measurement, on_each_kernel
from abel.figures.results import Node, Results
from abel.report.markdown import beside, mean, ratio, table

Pairs = Mapping[str, tuple[Node, Node]]  # for each workload, Abel's figure and Linux's


def _counts(kernel: qemu.Kernel) -> Data:
    return {
        name: {"instructions": measure.instructions(measure.Case(kernel, each, 1, False))[0]}
        for name, each in APPLICATIONS.items()
    }


def _sharing(kernel: qemu.Kernel) -> Data:
    found = {}
    for name, each in APPLICATIONS.items():
        crowd = measure.Case(kernel, each, measure.SHARING_CPUS, False)
        window = measure.contention(crowd)
        found[name] = {
            "lines": window.contended / crowd.units,
            "transfers": window.transfers / crowd.units,
        }
    return found


on_each_kernel("applications-counts", _counts)
on_each_kernel("applications-sharing", _sharing)


@measurement("applications-times", is_timed=True)
def _times() -> Data:
    def microseconds(case: measure.Case) -> float:
        return 1e6 * median(measure.seconds(case) for _ in range(measure.TIMED_RUNS))

    return {
        name: {
            kernel: microseconds(measure.Case(kernel, each, 1, False)) for kernel in qemu.KERNELS
        }
        for name, each in APPLICATIONS.items()
    }


def counted(results: Results, part: str, figure: str, names: Sequence[str]) -> Pairs:
    abel, linux = results.of_both(part)
    return {name: (abel[name][figure], linux[name][figure]) for name in names}


def timed(results: Results, part: str, names: Sequence[str]) -> Pairs:
    times = results[part]
    return {name: (times[name]["abel"], times[name]["linux"]) for name in names}


def mean_ratio(pairs: Pairs) -> float:
    return mean(abel / linux for abel, linux in pairs.values())


def comparison(columns: Mapping[str, Pairs]) -> Lines:
    """A row for each workload, and one for the means."""
    rows = [
        [f"`{name}`", *(each for pairs in columns.values() for each in beside(*pairs[name]))]
        for name in next(iter(columns.values()))
    ]
    means = (each for pairs in columns.values() for each in ("", "", ratio(mean_ratio(pairs))))
    headings = [each for name in columns for each in (f"{name}: Abel", "Linux", "Ratio")]
    return table(["Name"], headings, [*rows, ["geometric mean", *means]])


def costs(results: Results) -> dict[str, Pairs]:
    return {
        "Instructions": counted(results, "applications-counts", "instructions", [*APPLICATIONS]),
        "µs": timed(results, "applications-times", [*APPLICATIONS]),
    }


block("applications")(lambda results: comparison(costs(results)))


@block("applications-sharing")
def _contention(results: Results) -> Lines:
    return comparison(
        {
            figure.title(): counted(results, "applications-sharing", figure, [*APPLICATIONS])
            for figure in ("lines", "transfers")
        }
    )
