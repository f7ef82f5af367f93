"""Modelled curves, and the sharing that bends them."""

import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from abel import qemu
from abel.apps.catalog import APPLICATIONS
from abel.figures.catalog import Data, Lines, block, measurement, on_each_kernel, picture
from abel.figures.commands import ABEL, output_of, rows_of
from abel.figures.results import Node, Results
from abel.mtrace import sharing
from abel.report import plot
from abel.report.markdown import cell, ratio, table
from abel.scale import machines, predict
from abel.scale.plan import QUICK_CORE_COUNTS, WORKLOADS

CURVE = (1, 10, 20, 40, 80)
DIE, MOST = 10, 80
SHARING_CORES, SHARING_OPERATIONS = 8, 2000
FAULTS = 40_000  # enough for commutebench's mode memory to free what it has filled


def _modes(*benchmarks: str) -> list[str]:
    return [
        f"{each.benchmark} {each.mode}"
        for each in WORKLOADS
        if each.benchmark in benchmarks and not each.needs_disk
    ]


# A group is traced in one boot. Linux, which has no extensions, runs one mode of those that it has.
GROUPS: dict[str, dict[qemu.Kernel, list[str]]] = {
    "calls": {
        "abel": _modes("statbench", "openbench", "mapbench"),
        "linux": ["statbench fstatx", "openbench anyfd", "mapbench local"],
    },
    "mail": {"abel": _modes("mailbench"), "linux": ["mailbench commutative"]},
    "network": dict.fromkeys(qemu.KERNELS, _modes("netbench")),
    "durable": {kernel: ["mailbench durable"] for kernel in qemu.KERNELS},
    "own": {"abel": _modes("commutebench")},
}
PANELS = {
    "statbench: stat a file while others link it": ("calls", "statbench fstatx", "statbench fstat"),
    "openbench: open and close": ("calls", "openbench anyfd", "openbench lowest"),
    "mapbench: map, touch and unmap": ("calls", "mapbench local"),
    "mailbench: deliver a message": ("mail", "mailbench commutative", "mailbench regular"),
}


def _rates(group: str, kernel: qemu.Kernel) -> Data:
    rates: dict[str, dict[int, float]] = {name: {} for name in GROUPS[group][kernel]}
    workloads = [each for each in WORKLOADS if f"{each.benchmark} {each.mode}" in rates]
    cores = CURVE if group in ("calls", "mail") else QUICK_CORE_COUNTS
    for each in predict.predict([kernel], workloads, cores, [machines.XEON]):
        rates[f"{each.workload.benchmark} {each.workload.mode}"][each.cores] = each.throughput
    return rates


for _group, _kernels in GROUPS.items():
    on_each_kernel(f"scaling-{_group}", partial(_rates, _group), [*_kernels])


def speedup(curve: Node) -> float:
    return curve[MOST] / curve[DIE] * MOST / DIE


def _curves(*groups: str) -> Callable[[Results], Lines]:
    def lines(results: Results) -> Lines:
        rows = []
        for group in groups:
            for name in GROUPS[group]["abel"]:
                for kernel in (each for each, names in GROUPS[group].items() if name in names):
                    curve = results[f"scaling-{group}-{kernel}"][name]
                    rates = (cell(curve[cores]) for cores in QUICK_CORE_COUNTS)
                    rows.append([name, qemu.KERNEL_NAMES[kernel], *rates, ratio(speedup(curve))])
        return table(["Benchmark", "Kernel"], ["1 core", "10", "80", "Speed-up"], rows)

    return lines


block("scaling")(_curves("calls", "mail"))
block("scaling-network")(_curves("network"))
block("scaling-durable")(_curves("durable"))
block("scaling-own")(_curves("own"))


@picture("scaling")
def _draw(results: Results, path: Path) -> None:
    def curves(group: str, *names: str) -> list[plot.Curve]:
        found = []
        for kernel in qemu.KERNELS:
            for name in names:
                if rates := results[f"scaling-{group}-{kernel}"][name]:
                    points = {int(cores): int(cores) * float(rates[cores]) for cores in rates}
                    if name.startswith("statbench"):  # half of the cores stat
                        points = {cores: total / min(cores, 2) for cores, total in points.items()}
                    found.append(plot.Curve(kernel, name.split()[1], points))
        return found

    plot.panels(
        path,
        "operations / second",
        {title: curves(*wanted) for title, wanted in PANELS.items()},
        "Modelled, not measured: traces replayed with the latencies of an 80-core Xeon.",
    )


@measurement("scaling-transfers")
def _transfers() -> Data:
    names = _modes("statbench", "openbench", "commutebench")
    names += ["mapbench local"]
    names += [f"commutebench {each}" for each in ("lookup", "names", "pread", "pwrite", "rings")]
    script = "\n".join(
        f"{name.replace(' ', ' --mode=')} --cores={SHARING_CORES} --warmup=0.03 --take-turns "
        f"--operations={FAULTS if name.endswith('memory') else SHARING_OPERATIONS}"
        for name in names
    )
    machine = qemu.Machine(cpus=SHARING_CORES, timeout=3600)
    result, windows = sharing.run(machine, ["sh", "-ec", script], most_lines=1, kernel_only=True)
    result.check()
    return {
        name: {
            "each": window.transfers / window.operations,
            "worst": sum(line.transfers for line in window.lines),
        }
        for name, window in zip(names, windows, strict=True)
    }


@block("transfers")
def _shared_lines(results: Results) -> Lines:
    found = results["scaling-transfers"]
    rows = ([name, cell(found[name]["each"], ".3f"), cell(found[name]["worst"])] for name in found)
    return table(["Workload"], ["Transfers for each operation", "Of the worst line, in all"], rows)


def _study(*arguments: str) -> tuple[str, Sequence[Mapping[str, str]]]:
    with tempfile.TemporaryDirectory() as folder:
        options = "--kernel=abel", "--cores=1,10,80", "--top=1", f"--output={folder}"
        printed = output_of(*ABEL, "scale", *options, *arguments)
        causes = printed[printed.rindex("\n", 0, printed.index("loses its time to")) :]
        return causes.strip().partition("\n\n")[0], rows_of(Path(folder, "results.csv"))


@measurement("scaling-example")
def _example() -> Data:
    return {"causes": _study("--compile=user/examples/pi.c", "--", "./pi", "{cores}")[0]}


block("example")(lambda results: ["```", str(results["scaling-example"]["causes"]), "```"])

# The build's trace on 80 cores is too large.
MODELLED_APPLICATIONS = [name for name in APPLICATIONS if name != "build"]


@measurement("scaling-applications")
def _applications() -> Data:
    found = {}
    for name in MODELLED_APPLICATIONS:
        causes, rows = _study(f"--application={name}")
        share, cause = re.findall(r" 1\. +(\S+) +(.*)", causes)[0]
        found[name] = {
            "rate": float(rows[0]["modelled_ops_per_sec_per_core"]),
            **{row["cores"]: float(row["speedup"]) for row in rows[1:]},
            "cause": f"{cause}, {share}",
        }
    return found


@block("scaling-applications")
def _application_curves(results: Results) -> Lines:
    found = results["scaling-applications"]
    return table(
        ["Application"],
        ["Units a second on 1 core", "Speed-up on 10", "On 80"],
        (
            [
                f"`{name}`",
                cell(each["rate"]),
                ratio(each[DIE]),
                ratio(each[MOST]),
                str(each["cause"]),
            ]
            for name in MODELLED_APPLICATIONS
            for each in [found[name]]
        ),
        "The worst cause on 80, and its share of the time",
    )
