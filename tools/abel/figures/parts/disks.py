"""Work on an ext4 disk: its instructions, its requests and its time."""

from statistics import median

from abel import qemu
from abel.apps import disk
from abel.figures.catalog import Data, Lines, block, measurement, on_each_kernel
from abel.figures.parts.applications import comparison, counted, timed
from abel.figures.results import Results
from abel.report.markdown import cell, table

NAMES = [*disk.WORKLOADS]
TIMED_RUNS = 3


def _counts(kernel: qemu.Kernel) -> Data:
    found = {name: disk.figures(kernel, each, False, 0) for name, each in disk.WORKLOADS.items()}
    return {
        name: {
            "instructions": each.kernel_instructions,
            "flushes": each.requests.flushes,
            "writes": each.requests.writes,
        }
        for name, each in found.items()
    }


on_each_kernel("disk-counts", _counts)


@measurement("disk-times", is_timed=True)
def _times() -> Data:
    def microseconds(kernel: qemu.Kernel, name: str) -> float:
        workload = disk.WORKLOADS[name]
        units = workload.units_for(1, quick=True)
        return 1e6 * median(disk.seconds(kernel, workload, units) for _ in range(TIMED_RUNS))

    return {name: {kernel: microseconds(kernel, name) for kernel in qemu.KERNELS} for name in NAMES}


@block("disk-costs")
def _costs(results: Results) -> Lines:
    instructions = counted(results, "disk-counts", "instructions", NAMES)
    return comparison({"Instructions": instructions, "µs": timed(results, "disk-times", NAMES)})


@block("disk-requests")
def _requests(results: Results) -> Lines:
    kinds = [counted(results, "disk-counts", kind, NAMES) for kind in ("flushes", "writes")]
    return table(
        ["Name"],
        ["Flushes: Abel", "Linux", "Writes: Abel", "Linux"],
        ([f"`{name}`", *(cell(n, ".3f") for kind in kinds for n in kind[name])] for name in NAMES),
    )
