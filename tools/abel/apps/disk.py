"""Work on an ext4 disk: its instructions, its requests and its time. Each run has a fresh disk."""

import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from statistics import median

from abel import qemu
from abel.apps.catalog import APPLICATIONS, Application
from abel.apps.measure import MEMORY_MIB, TIMEOUT
from abel.bench.plan import DISK_OPERATIONS
from abel.guest import disks, job, requests
from abel.mtrace import count, session
from abel.report.progress import showing_progress


@dataclass(frozen=True)
class Benchmark(Application):
    """A mode of one of Abel's own benchmarks, which prints its seconds as an application does."""

    program: str = ""

    def command(self, units: int) -> list[str]:
        words = [self.program, f"--mode={self.name}", "--cores=1", f"--operations={units}"]
        rows = f"cd /tmp && mtrace-run {shlex.join(words)} >/root/rows"
        return ["sh", "-c", f"{rows} && tail -n 1 /root/rows | cut -d, -f5"]

    def files(self, units: int) -> job.Files:
        return {}


_UNITS = {"small": "file", "large": "256 KiB", "overwrite": "page", "durable": "message"}

WORKLOADS = {
    each.name: each
    for each in (
        *(
            Benchmark(mode, _UNITS.get(mode, "file"), operations, program=program)
            for (program, mode), operations in DISK_OPERATIONS.items()
        ),
        Application("dbench", "request", 24_000, ["dbench"]),
        Application("fio", "page", 16_384, ["fio"]),
        APPLICATIONS["sqlite"],
        APPLICATIONS["postgres"],
    )
}


@dataclass(frozen=True)
class Figures:
    """Each for one unit of work."""

    kernel_instructions: float
    requests: requests.Requests
    seconds: float | None


@dataclass
class Results:
    figures: dict[tuple[str, qemu.Kernel], Figures] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)


def _on_disk(workload: Application, units: int) -> list[str]:
    """Every workload keeps its files in /tmp."""
    script = f'chmod 1777 {disks.MOUNT_POINT} && mount --bind {disks.MOUNT_POINT} /tmp && exec "$@"'
    return ["sh", "-c", script, "sh", *workload.command(units)]


def _counted(kernel: qemu.Kernel, workload: Application, units: int) -> Figures:
    with disks.scratch(reaches_host_disk=False) as attached, tempfile.NamedTemporaryFile() as file:
        log = Path(file.name)
        machine = qemu.Machine(kernel, 1, MEMORY_MIB, TIMEOUT, disks=attached)
        result, windows = count.run(
            replace(machine, qemu_options=requests.qemu_options(log)),
            session.settled(kernel, _on_disk(workload, units)),
            workload.files(units),
            late_start=True,
        )
        result.check()
        asked = requests.in_first_window(log)
    return Figures(windows[0].kernel / units, asked.per_unit(units), None)


def seconds(kernel: qemu.Kernel, workload: Application, units: int) -> float:
    with disks.scratch() as attached:
        machine = qemu.Machine(kernel, 1, MEMORY_MIB, TIMEOUT, disks=attached)
        result = qemu.run(machine, _on_disk(workload, units), workload.files(units))
    return float(result.check_timed().stdout) / units


def figures(kernel: qemu.Kernel, workload: Application, quick: bool, timed_runs: int) -> Figures:
    """Raises GuestError unless the workload gave the right result."""
    units = workload.units_for(1, quick)
    times = [seconds(kernel, workload, units) for _ in range(timed_runs)]
    return replace(_counted(kernel, workload, units), seconds=median(times) if times else None)


def measure(
    kernels: Sequence[qemu.Kernel], workloads: Sequence[Application], quick: bool, timed_runs: int
) -> Results:
    results = Results()
    with showing_progress(len(workloads) * len(kernels)) as progress:
        for workload, kernel in product(workloads, kernels):
            stage = f"{qemu.KERNEL_NAMES[kernel]}: {workload.name} on a disk"
            progress.stage(stage)
            try:
                found = figures(kernel, workload, quick, timed_runs)
                results.figures[workload.name, kernel] = found
            except qemu.GuestError as error:
                results.failures.append(f"{stage}: {error}")
            progress.advance()
    return results
