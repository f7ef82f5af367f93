"""Takes the measurements. Counting slows the guest, so counts and times come from separate runs."""

import csv
import shlex
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from abel import qemu
from abel.base.errors import AbelError
from abel.bench.logs import GUEST_COLUMNS
from abel.bench.plan import (
    CALLS,
    DISK,
    DISK_OPERATIONS,
    NETWORK,
    Plan,
    boot_options,
    command,
)
from abel.debian import linux
from abel.guest import disks
from abel.mtrace import count
from abel.report.progress import Progress, showing_progress

# Linux does work left over from booting in its first seconds. Counted seconds cost no host time.
SETTLING_SECONDS_COUNTED = 10
SETTLING_SECONDS_TIMED = 2
SECONDS_BETWEEN_COUNTS = 0.2

MEMORY_MIB = 2048  # mailboxes grow for as long as a window lasts
FEWEST_OPERATIONS = 8
BOOT_TIMEOUT = 180
TIMEOUT_PER_WINDOW = 20


class Case(NamedTuple):
    benchmark: str
    mode: str
    cores: int


Window = tuple[Case, str]  # with the benchmark's options for its length


class Count(NamedTuple):
    """For one operation."""

    instructions: float
    locked: float


@dataclass(frozen=True)
class Figures:
    ops_per_sec: float  # on all cores together
    instructions_per_op: float
    locked_per_op: float


@dataclass(frozen=True)
class Results:
    figures: dict[qemu.Kernel, dict[Case, Figures]]
    boot_seconds: dict[qemu.Kernel, dict[int, float]]  # by the number of vCPUs


def measure(plan: Plan) -> Results:
    linux.image()  # download it now, rather than while timing a boot
    machines = _cases_by_machine(plan)
    steps = sum(map(len, machines.values())) * (1 + plan.timed_runs)
    results = Results(defaultdict(dict), defaultdict(dict))
    with showing_progress(len(qemu.KERNELS) * (steps + len(plan.boot_cpus))) as progress:
        for (cpus, special), cases in sorted(machines.items()):
            for kernel in qemu.KERNELS:
                figures = results.figures[kernel]
                windows = [(case, _counted_length(case, plan, figures)) for case in cases]
                with disks.scratch(special == DISK) as attached:
                    machine = qemu.Machine(kernel, cpus, MEMORY_MIB, disks=attached)
                    machine = replace(machine, kernel_options=boot_options(special, kernel))
                    counts = count_windows(machine, windows, progress)
                    rates = time_cases(machine, cases, plan, progress)
                figures |= {case: Figures(rates[case], *counts[case]) for case in cases}
        for cpus in plan.boot_cpus:
            for kernel in qemu.KERNELS:
                machine = qemu.Machine(kernel, cpus, timeout=BOOT_TIMEOUT, kvm=plan.kvm)
                progress.stage(f"{_name(machine)}: timing the boot")
                boots = [_boot_seconds(machine) for _ in range(plan.timed_runs)]
                results.boot_seconds[kernel][cpus] = statistics.median(boots)
                progress.advance()
    return results


def _cases_by_machine(plan: Plan) -> dict[tuple[int, str], list[Case]]:
    """One core is measured on a machine with one, so that no other core's ticks are counted.

    A machine is named by its vCPUs, and by the benchmark that needs it to itself, if one does.
    """
    machines: dict[tuple[int, str], list[Case]] = defaultdict(list)
    for cores in plan.cores:
        for benchmark in plan.benchmarks:
            for mode in plan.modes(benchmark) if cores == 1 or benchmark != CALLS else ():
                needs_disk = (benchmark, mode) in DISK_OPERATIONS
                special = DISK if needs_disk else NETWORK if benchmark == NETWORK else ""
                cpus = 1 if cores == 1 else max(plan.cores)
                machines[cpus, special].append(Case(benchmark, mode, cores))
    return machines


def _name(machine: qemu.Machine) -> str:
    return f"{qemu.KERNEL_NAMES[machine.kernel]}, {machine.cpus} vCPU{'s' * (machine.cpus > 1)}"


def _counted_length(case: Case, plan: Plan, known: Mapping[Case, Figures]) -> str:
    if fixed := DISK_OPERATIONS.get((case.benchmark, case.mode)):
        return f"--operations={fixed}"
    if case.cores == 1:
        return f"--seconds={plan.counted_seconds}"
    # Counted cores take turns unfairly. Equal numbers of operations fix the mix of their work.
    cost = known[case._replace(cores=1)].instructions_per_op
    operations = plan.counted_seconds * 1e9 / cost / case.cores**0.5
    return f"--operations={max(round(operations), FEWEST_OPERATIONS)}"


def count_windows(
    machine: qemu.Machine, windows: Sequence[Window], progress: Progress
) -> dict[Case, Count]:
    progress.stage(f"{_name(machine)}: counting instructions")
    return {
        case: Count(window.instructions / operations, window.locked / operations)
        for case, operations, window in _counted(machine, windows, progress)
    }


def count_hidden(
    machine: qemu.Machine, windows: Sequence[Window], progress: Progress
) -> dict[Case, count.Hidden]:
    progress.stage(f"{_name(machine)}: counting what instructions hide")
    return {
        case: window.hidden.per_operation(operations)
        for case, operations, window in _counted(machine, windows, progress, with_hidden=True)
        if window.hidden
    }


def _counted(
    machine: qemu.Machine, windows: Sequence[Window], progress: Progress, with_hidden: bool = False
) -> Iterator[tuple[Case, int, count.Window]]:
    """Each case, with its number of operations."""
    # A counted clock would leap from timer to timer while the guest waited for its disk.
    machine = replace(machine, icount=not machine.disks, timeout=_timeout(windows))
    result, counted = count.run(
        machine,
        _script(
            machine, windows, SETTLING_SECONDS_COUNTED if machine.icount else SETTLING_SECONDS_TIMED
        ),
        on_stdout=lambda data: progress.advance(data.count(b"\n")),
        with_hidden=with_hidden,
    )
    rows = _rows(result, len(windows))
    if len(counted) != len(rows):
        raise AbelError(f"the plugin saw {len(counted)} windows, but {len(rows)} were run")
    for (case, _), row, window in zip(windows, rows, counted, strict=True):
        yield case, int(row["operations"]), window


def time_cases(
    machine: qemu.Machine, cases: list[Case], plan: Plan, progress: Progress
) -> dict[Case, float]:
    progress.stage(f"{_name(machine)}: timing")
    # A case's runs are far apart, so that one disturbance of the host cannot spoil them all.
    windows = [(case, f"--seconds={plan.timed_seconds}") for case in cases] * plan.timed_runs
    result = qemu.run(
        replace(machine, kvm=plan.kvm, timeout=_timeout(windows)),
        _script(machine, windows, SETTLING_SECONDS_TIMED),
        on_stdout=lambda data: progress.advance(data.count(b"\n")),
    )
    rates = [float(row["ops_per_sec"]) for row in _rows(result, len(windows))]
    return {case: statistics.median(rates[n :: len(cases)]) for n, case in enumerate(cases)}


def _timeout(windows: Sequence[Window]) -> float:
    return BOOT_TIMEOUT + TIMEOUT_PER_WINDOW * sum(case.cores**0.5 for case, _ in windows)


def _script(machine: qemu.Machine, windows: Sequence[Window], settling_seconds: int) -> list[str]:
    """A command that prints one line of CSV for each window."""
    lines = [f"sleep {settling_seconds}"] if machine.kernel == "linux" else []
    lines += [f"cd {disks.MOUNT_POINT}"] * len(machine.disks)
    for case, length in windows:
        words = [*command(*case, machine.kernel), *length.split()]
        lines += [f"{shlex.join(words)} >/root/rows", "tail -n 1 /root/rows"]
        # What the kernel frees late must not fall in the next window.
        lines += [f"sleep {SECONDS_BETWEEN_COUNTS}"] * machine.icount
    return ["sh", "-ec", "\n".join(lines)]


def _rows(result: qemu.Result, expected: int) -> list[dict[str, str]]:
    rows = list(csv.DictReader(result.check_timed().stdout.decode().splitlines(), GUEST_COLUMNS))
    if len(rows) != expected:
        raise AbelError(f"the benchmarks printed {len(rows)} rows instead of {expected}")
    return rows


def _boot_seconds(machine: qemu.Machine) -> float:
    """From starting QEMU to the first output of a command that init has run."""
    moments = [time.monotonic()]
    qemu.run(machine, ["echo"], on_stdout=lambda _: moments.append(time.monotonic())).check()
    return moments[1] - moments[0]
