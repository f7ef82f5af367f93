"""Turns curves into tables, CSV files and plots."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from abel import qemu
from abel.bench.plan import NETWORK, NOTES
from abel.report import plot, tables
from abel.scale.causes import Place
from abel.scale.curves import Curve
from abel.scale.subjects import cores_text, plain_name

PARTS = ("work", "memory", "lines", "locks", "ticks", "interrupts", "idle")
PLACES_SHOWN = 3
PLOTS = "*-modelled.svg"


def _grouped(curves: Iterable[Curve]) -> Iterable[list[Curve]]:
    """Those of each benchmark on each modelled machine."""
    groups = defaultdict(list)
    for curve in curves:
        groups[curve.benchmark, curve.model.name].append(curve)
    return groups.values()


def write(curves: Sequence[Curve], directory: Path) -> None:
    results = [row for curve in curves for row in _result_rows(curve)]
    tables.write_csv(directory / "results.csv", list(results[0]), map(dict.values, results))
    columns = ["kernel", "benchmark", "mode", "machine", "cores", "rank", "cause", "share_of_time"]
    columns += ["data", "function", "source", "action", "share_of_time_here"]
    causes = (row for curve in curves for row in _cause_rows(curve))
    tables.write_csv(directory / "causes.csv", columns, causes)
    for group in _grouped(curves):
        _plot(group, directory)


def _result_rows(curve: Curve) -> Iterator[dict[str, object]]:
    for cores, (replay, rate, _) in curve.points.items():
        yield {
            "kernel": curve.kernel,
            "benchmark": curve.benchmark,
            "mode": curve.mode,
            "machine": curve.model.name,
            "cores": cores,
            "modelled_ops_per_sec_per_core": f"{rate:.8g}" if curve.has_operations else "",
            "modelled_seconds": f"{replay.seconds:.6g}",
            "speedup": f"{curve.speedup(cores):.4g}",
            "traced_operations": replay.operations,
            "traced_instructions": replay.instructions,
            **{f"share_{part}": f"{share:.4f}" for part, share in _shares(curve, cores).items()},
        }


def _cause_rows(curve: Curve) -> Iterator[list[object]]:
    for cores in curve.points:
        point = [curve.kernel, curve.benchmark, curve.mode, curve.model.name, cores]
        for rank, cause in enumerate(curve.causes(cores), 1):
            row = [*point, rank, cause.kind, f"{cause.share:.4f}", cause.data]
            for *place, share in cause.places[:PLACES_SHOWN] or [Place("", "", "", cause.share)]:
                yield [*row, *place, f"{share:.4f}"]


def _shares(curve: Curve, cores: int) -> dict[str, float]:
    replay = curve.points[cores].replay
    return {part: replay.spent[part] / (replay.seconds * cores) for part in PARTS}


def _plot(curves: Sequence[Curve], directory: Path) -> None:
    benchmark, model = curves[0].benchmark, curves[0].model
    by_rate = all(curve.has_operations for curve in curves)
    notes = [
        f"Modelled, not measured: traces replayed with the latencies of {model.name}, "
        f"{cores_text(model.cores)}."
    ]
    notes += [NOTES[NETWORK]] * (benchmark == NETWORK)
    for curve in curves:
        most = max(curve.points)
        if curve.bends and (causes := curve.causes(most)):
            worst = causes[0]
            where = f", {worst.places[0]}" if worst.places else ""
            who = f"{qemu.KERNEL_NAMES[curve.kernel]} {curve.mode}".strip()
            notes.append(f"{who} on {most}: {worst.share:.0%} goes to {worst}{where}.")
    drawn = [
        plot.Curve(
            curve.kernel,
            curve.mode,
            {n: point.rate if by_rate else curve.speedup(n) for n, point in curve.points.items()},
        )
        for curve in curves
    ]
    plot.scaling(
        directory / PLOTS.replace("*", f"{benchmark}-{plain_name(model.name).lower()}"),
        f"{benchmark}, modelled",
        "operations / second / core" if by_rate else "speed-up over the first point",
        drawn,
        "\n".join(notes),
    )


def show_summary(curves: Sequence[Curve]) -> None:
    """A row for each curve of the first machine: its fewest cores, about one die, and its most."""
    model = curves[0].model
    curves = [curve for curve in curves if curve.model == model]
    counts = list(curves[0].points)
    die = min(counts[:-1] or counts, key=lambda cores: abs(cores - model.cores_per_die))
    shown = sorted({counts[0], die, counts[-1]})
    rows = []
    for curve in sorted(curves, key=lambda curve: curve.benchmark):
        kept = curve.points[counts[-1]].rate / curve.points[die].rate
        rates = (f"{curve.points[cores].rate:,.0f}" for cores in shown)
        labels = curve.name, qemu.KERNEL_NAMES[curve.kernel]
        rows.append([*labels, *rates, f"{kept:.1%}", f"{kept * counts[-1] / die:.2f}"])
    tables.show(
        f"Operations per second per core, modelled on the {model.name}",
        ["benchmark", "kernel"],
        [*map(cores_text, shown), f"{counts[-1]} / {die}", "speed-up"],
        rows,
    )
    if any(curve.benchmark == NETWORK for curve in curves):
        print(f"{NETWORK}: {NOTES[NETWORK]}\n")


def show_points(curves: Sequence[Curve]) -> None:
    """A row for each point, with what its cores' time went to."""
    for group in _grouped(curves):
        with_rates = any(curve.has_operations for curve in group)
        rows = [
            [
                f"{qemu.KERNEL_NAMES[curve.kernel]} {curve.mode}".strip(),
                str(cores),
                f"{point.replay.seconds * 1000:,.3f}",
                *[f"{point.rate * cores:,.0f}" if point.rate else ""] * with_rates,
                f"{curve.speedup(cores):.2f}",
                *(f"{share:.0%}" for share in _shares(curve, cores).values()),
            ]
            for curve in group
            for cores, point in curve.points.items()
        ]
        figures = ["cores", "ms", *["operations/s"] * with_rates, "speed-up", *PARTS]
        title = f"{group[0].benchmark}, modelled on {group[0].model.name}"
        tables.show(title, ["kernel"], figures, rows)


def show_causes(curves: Iterable[Curve], top: int) -> None:
    for curve in (curve for curve in curves if curve.bends):
        most = max(curve.points)
        print(
            f"{curve.name} on {qemu.KERNEL_NAMES[curve.kernel]}, {most} cores of "
            f"{curve.model.name}, loses its time to:"
        )
        for rank, cause in enumerate(curve.causes(most)[:top], 1):
            print(f"{rank:3}. {cause.share:6.1%}  {cause}")
            for place in cause.places[:PLACES_SHOWN]:
                if place is cause.places[0] or place.share >= cause.share / 20:
                    print(f"{place.share:19.1%}  {place}")
        print()


def show_limits(curves: Iterable[Curve]) -> None:
    for name, cores in {
        curve.model.name: curve.model.cores
        for curve in curves
        if max(curve.points) > curve.model.cores
    }.items():
        print(
            f"{name} has {cores_text(cores)}. More are modelled as dies at its farthest distance."
        )
