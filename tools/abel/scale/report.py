"""Turns predictions into a table, a CSV file and plots."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from abel import plot, qemu
from abel.scale.machines import MODELS, XEON, Model
from abel.scale.predict import Prediction

TABLE_WIDTH = 100


def publish(predictions: Sequence[Prediction], directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for stale in directory.glob("*-modelled.svg"):
        stale.unlink()
    _write_csv(predictions, directory / "results.csv")
    for model in MODELS:
        for benchmark, curves in _curves(predictions, model).items():
            plot.scaling(
                directory / f"{benchmark}-{model.name.lower()}-modelled.svg",
                f"{benchmark}, modelled",
                "operations / second / core",
                curves,
                f"Modelled, not measured: traces replayed with the cache latencies of a machine "
                f"with {model.cores} {model.name} cores.",
            )
    Console(width=TABLE_WIDTH, highlight=False).print(_table(predictions, XEON))
    print(f"\nAll figures are modelled. Results and plots are in {directory}")


def _curves(predictions: Sequence[Prediction], model: Model) -> dict[str, list[plot.Curve]]:
    """By benchmark."""
    points: dict[tuple[str, qemu.Kernel, str], dict[int, float]] = defaultdict(dict)
    for each in predictions:
        if each.model == model:
            curve = each.workload.benchmark, each.kernel, each.workload.mode
            points[curve][each.cores] = each.throughput_per_core
    curves = defaultdict(list)
    for (benchmark, kernel, mode), curve_points in points.items():
        curves[benchmark].append(plot.Curve(kernel, mode, curve_points))
    return curves


def _table(predictions: Sequence[Prediction], model: Model) -> Table:
    die, whole = model.cores_per_die, model.cores
    table = Table(
        "benchmark",
        "kernel",
        title=f"Operations per second per core, modelled on the {model.name}",
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for heading in ("1 core", f"{die} cores", f"{whole} cores", f"{whole} / {die}", "speed-up"):
        table.add_column(heading, justify="right")
    for benchmark, curves in _curves(predictions, model).items():
        for curve in curves:
            kept = curve.points[whole] / curve.points[die]
            table.add_row(
                f"{benchmark} {curve.mode}",
                qemu.KERNEL_NAMES[curve.kernel],
                *(f"{curve.points[cores]:,.0f}" for cores in (1, die, whole)),
                f"{kept:.1%}",
                f"{kept * whole / die:.2f}",
            )
    return table


def _write_csv(predictions: Sequence[Prediction], path: Path) -> None:
    rows = [
        {
            "kernel": each.kernel,
            "benchmark": each.workload.benchmark,
            "mode": each.workload.mode,
            "machine": each.model.name,
            "cores": each.cores,
            "modelled_ops_per_sec_per_core": f"{each.throughput_per_core:.1f}",
            "traced_operations": each.traced_operations,
            "traced_instructions": each.instructions,
            "timer_instructions_left_out": each.timer_instructions,
        }
        for each in predictions
    ]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
