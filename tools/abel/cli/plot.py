"""`abel plot`: the paper's Figure 7, from results taken anywhere."""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from abel.base.errors import AbelError, warn
from abel.base.paths import build_directory
from abel.bench import conditions, logs
from abel.cli import options


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "plot",
        help="plot benchmark results from CSV files or serial logs",
        description="Draw throughput per core against cores, one SVG file for each benchmark. "
        "Abel's and Linux's results overlay, and so do measured and modelled ones. Repeated runs "
        "are drawn as their median and their spread.",
    )
    parser.add_argument(
        "files", type=Path, nargs="+", metavar="FILE", help="a log of sweep, or a results.csv"
    )
    parser.add_argument(
        "--merge",
        action="store_true",
        help="take the files as repeated runs, and not as curves to compare",
    )
    parser.add_argument(
        "--speedup", action="store_true", help="draw total throughput over each curve's first point"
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
    from abel.bench import overlay  # here, so that other commands do not wait for matplotlib

    found = {label: _read(path) for path, label in _labels(arguments.files).items()}
    for difference in conditions.differences(found):
        warn(difference)
    if arguments.merge:
        found = {f"{len(found)} files": overlay.merged(list(found.values()))}
    directory = arguments.output or build_directory() / "plots"
    directory.mkdir(parents=True, exist_ok=True)
    for path in overlay.draw(found, directory, arguments.speedup):
        print(f"Wrote {path}")
    return 0
