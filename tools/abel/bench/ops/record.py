"""The recorded counts: Abel's for the tests to defend, and Linux's to tune against."""

from collections.abc import Mapping
from pathlib import Path

from abel.bench.measure import Count
from abel.bench.ops.catalog import FAMILY_OF
from abel.qemu import KERNELS, Kernel

PATH = Path(__file__).with_name("counts.txt")
HEADER = "# Instructions and locked instructions on Abel, then on Linux. From abel ops --record.\n"
TOLERANCE = 1.1
# Counts of this one have differed by a quarter, and by a tenth between runs of one kernel.
UNSTEADY = {"unshare-mounts": 1.4}

Counts = Mapping[Kernel, Mapping[str, Count]]


def read() -> dict[Kernel, dict[str, Count]]:
    counts: dict[Kernel, dict[str, Count]] = {kernel: {} for kernel in KERNELS}
    for line in PATH.read_text().removeprefix(HEADER).splitlines():
        operation, *words = line.split()
        figures = map(float, words)
        for kernel in KERNELS:
            counts[kernel][operation] = Count(next(figures), next(figures))
    return counts


def update(new: Counts) -> None:
    counts = [{**old, **new[kernel]} for kernel, old in read().items()]
    lines = [
        f"{operation:24}"
        + "".join(f"{of[operation].instructions:10.0f}{of[operation].locked:9.1f}" for of in counts)
        for operation in FAMILY_OF
        if all(operation in of for of in counts)
    ]
    PATH.write_text(HEADER + "".join(f"{line}\n" for line in lines))


def risen(counts: Mapping[str, Count], recorded: Mapping[str, Count]) -> list[str]:
    """Describes each count that is too far above its record."""
    return [
        f"{operation}: {now.instructions:,.0f}, from {recorded[operation].instructions:,.0f}"
        for operation, now in counts.items()
        if now.instructions > UNSTEADY.get(operation, TOLERANCE) * recorded[operation].instructions
    ]
