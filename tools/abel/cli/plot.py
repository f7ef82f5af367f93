"""`abel plot`: the paper's Figure 7, from results taken anywhere."""

import argparse
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from abel.base.errors import AbelError
from abel.base.paths import build_directory
from abel.bench import logs
from abel.bench.plan import NOTES
from abel.cli import options


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "plot",
        help="plot benchmark results from CSV files or serial logs",
        description="Draw throughput per core against cores, one SVG file for each benchmark. "
        "Abel's and Linux's results overlay.",
    )
    parser.add_argument(
        "files", type=Path, nargs="+", metavar="FILE", help="what sweep or make bench wrote"
    )
    parser.add_argument("--output", type=Path, metavar="DIRECTORY", help="default: build/plots")
    parser.set_defaults(handler=_plot)


def _read(path: Path) -> logs.Log:
    log = logs.parse(path.read_bytes())
    for problem in log.problems:
        print(f"{path}: {problem}", file=sys.stderr)
    if not log.rates:
        raise AbelError(f"{path} holds no finished row of a benchmark")
    return log


def _labels(paths: Sequence[Path]) -> dict[Path, str]:
    """Each file's name, or its path if another has that name."""
    names = Counter(path.name for path in set(paths))
    return {
        path: os.fsencode(path if names[path.name] > 1 else path.name).decode(errors="replace")
        for path in paths
    }


def _plot(arguments: argparse.Namespace) -> int:
    from abel.report import plot  # here, so that other commands do not wait for matplotlib

    found = [(label, _read(path)) for path, label in _labels(arguments.files).items()]
    files_with = Counter(series for _, log in found for series in log.rates)
    curves: dict[str, list[plot.Curve]] = defaultdict(list)
    machines: dict[str, list[str]] = defaultdict(list)
    for label, log in found:
        for series, rates in log.rates.items():
            kernel, benchmark, mode = series
            per_core = {cores: rate / cores for cores, rate in rates.items()}
            source = label if kernel is None or files_with[series] > 1 else ""
            curves[benchmark].append(plot.Curve(kernel, mode, per_core, source))
            machines[benchmark] += log.machines
    directory = arguments.output or build_directory() / "plots"
    directory.mkdir(parents=True, exist_ok=True)
    for benchmark, its_curves in curves.items():
        note = "\n".join([*dict.fromkeys(machines[benchmark]), NOTES.get(benchmark, "")]).strip()
        path = directory / f"{benchmark}.svg"
        plot.scaling(path, benchmark, "operations / second / core", its_curves, note)
        print(f"Wrote {path}")
    return 0
