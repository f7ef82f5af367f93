"""Runs an application in a fresh machine: plainly, counted, or traced for sharing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from statistics import median

from abel import qemu
from abel.apps.catalog import Application
from abel.guest import job
from abel.mtrace import count, session, sharing
from abel.report.progress import showing_progress

MEMORY_MIB = 2048
TIMEOUT = 1200
SHARING_CPUS = 8
LINES_KEPT = 10
TIMED_RUNS = 5  # of which the median counts; a quick measurement has one


@dataclass(frozen=True)
class Case:
    kernel: qemu.Kernel
    application: Application
    cpus: int
    quick: bool

    @property
    def units(self) -> int:
        return self.application.units_for(self.cpus, self.quick)

    def plain_job(self, timeout: float = TIMEOUT) -> tuple[qemu.Machine, list[str], job.Files]:
        return (
            qemu.Machine(self.kernel, self.cpus, MEMORY_MIB, timeout),
            self.application.command(self.units),
            self.application.files(self.units),
        )

    def traced_job(self) -> tuple[qemu.Machine, list[str], job.Files]:
        machine, command, files = self.plain_job()
        return machine, session.settled(self.kernel, command), files

    def __str__(self) -> str:
        cpus = f"{self.cpus} vCPU{'s' * (self.cpus > 1)}"
        return f"{qemu.KERNEL_NAMES[self.kernel]}: {self.application.name} on {cpus}"


@dataclass(frozen=True)
class Figures:
    """Each for one unit of work, but for `contention`."""

    seconds: float
    kernel_instructions: float
    user_instructions: float
    contended_lines: float
    transfers: float
    contention: sharing.Window


@dataclass
class Results:
    figures: dict[tuple[str, qemu.Kernel], Figures] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)


def seconds(case: Case, timeout: float = TIMEOUT) -> float:
    """For one unit. Raises GuestError unless the application gave the right result."""
    return float(qemu.run(*case.plain_job(timeout)).check_timed().stdout) / case.units


def instructions(case: Case) -> tuple[float, float]:
    """The kernel's and the program's, for one unit."""
    result, counts = count.run(*case.traced_job(), late_start=True)
    result.check()
    return counts[0].kernel / case.units, counts[0].user / case.units


def contention(case: Case) -> sharing.Window:
    result, windows = sharing.run(
        *case.traced_job(), most_lines=LINES_KEPT, kernel_only=True, late_start=True
    )
    result.check()
    return windows[0]


def figures(kernel: qemu.Kernel, application: Application, quick: bool) -> Figures:
    alone, crowd = (Case(kernel, application, cpus, quick) for cpus in (1, SHARING_CPUS))
    time = median(seconds(alone) for _ in range(1 if quick else TIMED_RUNS))
    counts, window = instructions(alone), contention(crowd)
    return Figures(
        time, *counts, window.contended / crowd.units, window.transfers / crowd.units, window
    )


def measure(
    kernels: Sequence[qemu.Kernel], applications: Sequence[Application], quick: bool
) -> Results:
    results = Results()
    with showing_progress(len(applications) * len(kernels)) as progress:
        for application, kernel in product(applications, kernels):
            stage = f"{qemu.KERNEL_NAMES[kernel]}: {application.name}"
            progress.stage(stage)
            try:
                results.figures[application.name, kernel] = figures(kernel, application, quick)
            except qemu.GuestError as error:
                results.failures.append(f"{stage}: {error}")
            progress.advance()
    return results


def check(cases: Sequence[Case]) -> list[str]:
    """Runs each case only for its result, and returns the failures."""
    failures = []
    with showing_progress(len(cases)) as progress:
        for case in cases:
            progress.stage(str(case))
            try:
                seconds(case)
            except qemu.GuestError as error:
                failures.append(f"{case}: {error}")
            progress.advance()
    return failures
