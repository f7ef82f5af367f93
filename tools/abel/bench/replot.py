"""`abel plot`: the paper's Figure 7, from results taken anywhere."""

import argparse
import sys
from pathlib import Path

from abel import options
from abel.bench import logs
from abel.bench.plan import NOTES
from abel.errors import AbelError
from abel.paths import build_directory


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


def _read(paths: list[Path]) -> logs.Log:
    merged = logs.Log()
    for path in paths:
        log = logs.parse(path.read_bytes())
        if not log.rates:
            raise AbelError(f"{path} holds no finished row of a benchmark")
        for problem in log.problems:
            print(f"{path}: {problem}", file=sys.stderr)
        for key, points in log.rates.items():
            merged.rates.setdefault(key, {}).update(points)
        merged.machines += log.machines
    return merged


def _plot(arguments: argparse.Namespace) -> int:
    from abel import plot  # here, so that other commands do not wait for matplotlib

    log = _read(arguments.files)
    directory = arguments.output or build_directory() / "plots"
    directory.mkdir(parents=True, exist_ok=True)
    curves: dict[str, list[plot.Curve]] = {}
    for (kernel, benchmark, mode), rates in log.rates.items():
        per_core = {cores: rate / cores for cores, rate in rates.items()}
        curves.setdefault(benchmark, []).append(plot.Curve(kernel, mode, per_core))
    for benchmark, its_curves in curves.items():
        note = "\n".join([*dict.fromkeys(log.machines), NOTES.get(benchmark, "")]).strip()
        path = directory / f"{benchmark}.svg"
        plot.scaling(
            path, benchmark, "operations / second / core", its_curves, note.replace("$", r"\$")
        )
        print(f"Wrote {path}")
    return 0
