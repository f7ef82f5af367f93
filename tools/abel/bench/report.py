"""Turns measurements into tables, CSV files and plots."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table

from abel import qemu
from abel.bench.measure import Case, Figures, Results
from abel.bench.plan import BENCHMARKS, CALLS, NETWORK, NOTES, Plan
from abel.debian import linux
from abel.report import markdown, plot, tables
from abel.report.tables import plain_table

# Wide enough that no figure is ever cut short; a narrow terminal wraps the lines instead.
TABLE_WIDTH = 120

# The cost of one operation to the core that runs it, and the decimals to show.
MEASURES: dict[str, tuple[Callable[[Figures, Case], float], int]] = {
    "instr.": (lambda figures, _: figures.instructions_per_op, 0),
    "locked": (lambda figures, _: figures.locked_per_op, 1),
    "µs": (lambda figures, case: 1e6 * case.cores / figures.ops_per_sec, 2),
}


def publish(results: Results, plan: Plan, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for name in [*(f"{benchmark}.svg" for benchmark in BENCHMARKS), "boot.csv"]:
        (directory / name).unlink(missing_ok=True)  # or an earlier run's would pass for this one's
    _write_csv_files(results, plan, directory)
    (directory / "one-core.md").write_text(_markdown(results), encoding="utf-8")
    _draw_plots(results, plan, directory)

    console = Console(width=TABLE_WIDTH, highlight=False)
    for title, cases in _sections(results).items():
        console.print(_table(title, [_row(results, case) for case in cases]), "")
    for cpus, seconds in results.boot_seconds["abel"].items():
        peer = results.boot_seconds["linux"][cpus]
        print(f"Boot on {cpus} vCPUs: Abel {seconds:.2f} s, Linux {peer:.2f} s")
    print(f"Instructions are counted, and the rest is {plan.timing}. Ratios are Abel / Linux.")
    if NETWORK in plan.benchmarks:
        print(f"{NETWORK}: {NOTES[NETWORK]}")
    print(f"Linux is {linux.image().name}. Results and plots are in {directory}")
    if max(plan.cores) > qemu.host_cores():
        print("With more vCPUs than host cores, times say nothing about scaling.", file=sys.stderr)


def _sections(results: Results) -> dict[str, list[Case]]:
    sections = defaultdict(list)
    for case in sorted(results.figures["abel"], key=lambda case: case.benchmark != CALLS):
        subject = "Single calls" if case.benchmark == CALLS else "Benchmarks"
        cores = f"{case.cores} core{'s' * (case.cores > 1)}"
        sections[f"{subject}, per operation, on {cores}"].append(case)
    return sections


def _row(results: Results, case: Case) -> list[str]:
    cells = [f"{case.benchmark} {case.mode}"]
    for value_of, decimals in MEASURES.values():
        abel, peer = (value_of(results.figures[kernel][case], case) for kernel in qemu.KERNELS)
        cells += [f"{abel:,.{decimals}f}", f"{peer:,.{decimals}f}"]
        # No ratio to a figure that prints as zero.
        cells.append(f"{abel / peer:.2f}" if round(peer, decimals) else "-")
    return cells


def _table(title: str, rows: Iterable[Sequence[str]]) -> Table:
    table = plain_table(title)
    table.add_column()
    for name in MEASURES:
        table.add_column(f"{name}\nAbel", justify="right")
        table.add_column("Linux", justify="right")
        table.add_column("ratio", justify="right", style="bold")
    for row in rows:
        table.add_row(*row)
    return table


def _markdown(results: Results) -> str:
    """The benchmarks' figures for one core."""
    header = [cell for name in MEASURES for cell in (f"Abel {name}", f"Linux {name}", "ratio")]
    cases = [case for case in results.figures["abel"] if case.benchmark != CALLS]
    rows = [_row(results, case) for case in cases if case.cores == 1]
    return "".join(f"{line}\n" for line in markdown.table([""], header, rows))


def _write_csv_files(results: Results, plan: Plan, directory: Path) -> None:
    measures = ["ops_per_sec", "instructions_per_op", "locked_per_op"]
    tables.write_csv(
        directory / "results.csv",
        ["kernel", *Case._fields, *measures, "timing"],
        (
            [kernel, *case, *(f"{getattr(figures, name):.2f}" for name in measures), plan.timing]
            for kernel, cases in results.figures.items()
            for case, figures in sorted(cases.items())
        ),
    )
    if plan.boot_cpus:
        tables.write_csv(
            directory / "boot.csv",
            ["kernel", "cpus", "seconds", "timing"],
            (
                [kernel, cpus, f"{seconds:.3f}", plan.timing]
                for kernel, boots in results.boot_seconds.items()
                for cpus, seconds in boots.items()
            ),
        )


def _draw_plots(results: Results, plan: Plan, directory: Path) -> None:
    for benchmark in plan.benchmarks:
        path = directory / f"{benchmark}.svg"
        modes = plan.modes(benchmark)
        if benchmark == CALLS:
            bars = {
                kernel: {mode: cases[Case(CALLS, mode, 1)].instructions_per_op for mode in modes}
                for kernel, cases in results.figures.items()
            }
            plot.costs(path, benchmark, "instructions / operation", bars, "Counted, on one core.")
            continue
        curves = [
            plot.Curve(
                kernel,
                mode,
                {n: cases[Case(benchmark, mode, n)].ops_per_sec / n for n in plan.cores},
            )
            for kernel, cases in results.figures.items()
            for mode in modes
        ]
        note = f"Throughput {plan.timing} on a host with {qemu.host_cores()} cores."
        note += f"\n{NOTES.get(benchmark, '')}"
        plot.scaling(path, benchmark, "operations / second / core", curves, note.strip())
