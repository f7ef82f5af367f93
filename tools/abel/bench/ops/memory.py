"""The memory that things take on Abel and on Linux, by the fall in what is free."""

from dataclasses import replace
from pathlib import Path

from abel import qemu
from abel.bench.ops import runs
from abel.bench.ops.costs import Pair
from abel.bench.ops.growth import MANY_CPUS
from abel.mtrace.session import settled
from abel.report import tables
from abel.report.progress import Progress, showing_progress

TIMEOUT = 900

# How many of each kind `footprint` makes, and what one is.
KINDS = {
    "file": (50_000, "an empty file"),
    "directory": (50_000, "an empty directory"),
    "descriptor": (50_000, "an open file"),
    "process": (1_000, "a process"),
    "thread": (2_000, "a thread"),
    "mapping": (20_000, "a touched page, mapped alone"),
    "page": (65_536, "a touched page of one large mapping"),
    "heap": (65_536, "a touched page of a growing heap"),
}


def footprints(kernel: qemu.Kernel, progress: Progress) -> dict[str, float]:
    """In bytes."""
    script = ["footprint", *(f"footprint {kind} {count}" for kind, (count, _) in KINDS.items())]
    progress.stage(f"{qemu.KERNEL_NAMES[kernel]}: measuring memory")
    free, *each = _numbers(runs.machine(kernel), script)
    progress.advance()
    (free_with_many,) = _numbers(runs.machine(kernel, MANY_CPUS), ["footprint"])
    progress.advance()
    return {
        **{what: size for (_, what), size in zip(KINDS.values(), each, strict=True)},
        "a CPU": (free - free_with_many) / (MANY_CPUS - 1),
        "all that is not free after booting": (runs.machine(kernel).memory_mib << 20) - free,
    }


def compare(directory: Path) -> None:
    with showing_progress(2 * len(qemu.KERNELS)) as progress:
        abel, linux = (footprints(kernel, progress) for kernel in qemu.KERNELS)
    pairs = {what: Pair(abel[what], linux[what]) for what in abel}
    rows = ([what, *map(round, pair)] for what, pair in pairs.items())
    tables.write_csv(directory / "memory.csv", ["thing", *qemu.KERNELS], rows)
    cells = ([what, *pair.cells(0)] for what, pair in pairs.items())
    tables.show("Bytes of memory", [""], ["Abel", "Linux", "ratio"], cells)


def _numbers(machine: qemu.Machine, script: list[str]) -> list[int]:
    # Each waits for the last one's things to go.
    command = settled(machine.kernel, ["sh", "-ec", "\nsleep 2\n".join(script)])
    result = qemu.run(replace(machine, timeout=TIMEOUT), command).check()
    return [int(word) for word in result.stdout.split()]
