"""Turns predictions into a table, a CSV file and plots."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from abel import qemu
from abel.report import plot, tables
from abel.scale.machines import MODELS, XEON, Model
from abel.scale.predict import Prediction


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
    _show_table(predictions, XEON)
    print(f"All figures are modelled. Results and plots are in {directory}")


def _curves(predictions: Sequence[Prediction], model: Model) -> dict[str, list[plot.Curve]]:
    """By benchmark."""
    points: dict[tuple[str, qemu.Kernel, str], dict[int, float]] = defaultdict(dict)
    for each in predictions:
        if each.model == model:
            curve = each.workload.benchmark, each.kernel, each.workload.mode
            points[curve][each.cores] = each.throughput
    curves = defaultdict(list)
    for (benchmark, kernel, mode), curve_points in points.items():
        curves[benchmark].append(plot.Curve(kernel, mode, curve_points))
    return curves


def _show_table(predictions: Sequence[Prediction], model: Model) -> None:
    die, whole = model.cores_per_die, model.cores
    rows = []
    for benchmark, curves in _curves(predictions, model).items():
        for curve in curves:
            kept = curve.points[whole] / curve.points[die]
            rates = (f"{curve.points[cores]:,.0f}" for cores in (1, die, whole))
            labels = f"{benchmark} {curve.mode}", curve.owner
            rows.append([*labels, *rates, f"{kept:.1%}", f"{kept * whole / die:.2f}"])
    tables.show(
        f"Operations per second per core, modelled on the {model.name}",
        ["benchmark", "kernel"],
        ["1 core", f"{die} cores", f"{whole} cores", f"{whole} / {die}", "speed-up"],
        rows,
    )


def _write_csv(predictions: Sequence[Prediction], path: Path) -> None:
    rows = [
        {
            "kernel": each.kernel,
            "benchmark": each.workload.benchmark,
            "mode": each.workload.mode,
            "machine": each.model.name,
            "cores": each.cores,
            "modelled_ops_per_sec_per_core": f"{each.throughput:.1f}",
            "traced_operations": each.replay.operations,
            "traced_instructions": each.replay.instructions,
        }
        for each in predictions
    ]
    tables.write_csv(path, list(rows[0]), (row.values() for row in rows))
