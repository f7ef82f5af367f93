"""What the host takes part in: servers across a tap, shared folders, and the model's error."""

import re
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from abel import qemu
from abel.base.paths import ROOT
from abel.calibrate.workloads import WORKLOADS
from abel.figures.catalog import Data, Lines, block, measurement
from abel.figures.commands import ABEL, output_of, properties_of, rows_of
from abel.figures.results import Results
from abel.report.markdown import cell, ratio, table

SERVERS = "tests/network/test_servers.py"
REQUESTS = ("nginx, long connections", "nginx, a connection each", "memcached, long connections")
IDLE = 10_000
TRANSFERS = {"download": "BusyBox's `httpd` sends a file", "upload": "`dd` receives and discards"}

measurement("network-servers")(lambda: properties_of(SERVERS, "-m", "not alone"))
measurement("network-transfers", is_timed=True)(lambda: properties_of(SERVERS, "-m", "alone"))


@block("servers")
def _servers(results: Results) -> Lines:
    found = results["network-servers"]
    columns = [(kernel, idle) for idle in (0, IDLE) for kernel in qemu.KERNELS]
    return table(
        ["Request"],
        ["Abel", "Linux", f"With {IDLE:,} idle connections: Abel", "Linux"],
        (
            [kind, *(cell(found[f"{kernel}: {kind}, {idle} idle"]) for kernel, idle in columns)]
            for kind in REQUESTS
        ),
    )


@block("large-transfers")
def _transfers(results: Results) -> Lines:
    found = results["network-transfers"]
    rows = (
        [text, *(ratio(found[f"{kernel}: {name}"]) for kernel in qemu.KERNELS)]
        for name, text in TRANSFERS.items()
    )
    return table(["Seconds for 100 MB"], ["Abel", "Linux"], rows)


@measurement("shares", is_timed=True)
def _share_times() -> Data:
    def medians(kernel: qemu.Kernel) -> Data:
        printed = output_of(ROOT / "scripts/time-shares.sh", *["--linux"] * (kernel == "linux"))
        return {
            name: median(map(float, re.findall(rf"(?m)^{name} .*: (\S+) s$", printed)))
            for name in ("git", "make")
        }

    return {kernel: medians(kernel) for kernel in qemu.KERNELS}


@block("shares")
def _shares(results: Results) -> Lines:
    found = results["shares"]
    rows = (
        [f"`{command}`", *(ratio(found[kernel][command.split()[0]]) for kernel in qemu.KERNELS)]
        for command in ("git status", "make -j2")
    )
    return table(["Seconds"], ["Abel", "Linux"], rows)


@measurement("calibration", is_timed=True)
def _calibrate() -> Data:
    """Operations a second, on one core and on two together."""
    with tempfile.TemporaryDirectory() as folder:
        output_of(*ABEL, "calibrate", "--cores=2", f"--output={folder}")
        rows = rows_of(Path(folder, "results.csv"))
    rates: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        own, cores = rates[row["benchmark"]], int(row["cores"])
        own[f"measured {cores}"].append(float(row["ops_per_sec"]))
        if modelled := row["modelled_ops_per_sec_per_core"]:
            own[f"modelled {cores}"].append(float(modelled) * cores)
    return {name: {key: median(own[key]) for key in own} for name, own in rates.items()}


def _speedups(results: Results, name: str) -> list[float]:
    found = results["calibration"][name]
    return [found[f"{kind} 2"] / found[f"{kind} 1"] for kind in ("measured", "modelled")]


def _error(results: Results, name: str) -> float:
    measured, modelled = _speedups(results, name)
    return modelled / measured - 1


def median_error(results: Results, *, only_sharing: bool) -> float:
    chosen = (each for each in WORKLOADS if each.shares or not only_sharing)
    return median(abs(_error(results, each.name)) for each in chosen)


@block("calibration")
def _errors(results: Results) -> Lines:
    rows = []
    for name in (each.name for each in WORKLOADS):
        found = results["calibration"][name]
        times = (cell(1e9 / float(found[f"{kind} 1"]), ",.1f") for kind in ("measured", "modelled"))
        speedups = map(ratio, _speedups(results, name))
        rows.append([f"`{name}`", *times, *speedups, cell(_error(results, name), "+.0%")])
    for title, only_sharing in ("median size", False), ("among those that share lines", True):
        error = median_error(results, only_sharing=only_sharing)
        rows.append([f"**{title}**", *[""] * 4, cell(error, ".0%")])
    headings = ["ns on one core: measured", "Modelled", "Speed-up on two: measured", "Modelled"]
    return table(["Workload"], [*headings, "Error"], rows)
