"""Takes the traces, and replays each on the machines that have enough cores for it."""

import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from abel import qemu
from abel.base.errors import AbelError
from abel.mtrace import session
from abel.mtrace.program import kernel_program
from abel.report.progress import Progress, showing_progress
from abel.scale.machines import MODELS, Model
from abel.scale.plan import Workload
from abel.scale.replay import Throughput, throughput_per_core

MEMORY_MIB = 4096  # commutebench's mode memory fills 32 MiB on each core
TIMEOUT = 3600

# Like any server, a benchmark has a log. The job's own streams are pipes, and on either kernel all
# the processes that inherit a pipe change one count.
DETACHED = "</dev/null >log 2>&1 || { cat log >&2; exit 1; }"


@dataclass(frozen=True)
class Prediction:
    kernel: qemu.Kernel
    workload: Workload
    model: Model
    cores: int
    throughput: Throughput
    traced_operations: int
    instructions: int
    timer_instructions: int  # left out of the trace


def predict(
    kernels: Sequence[qemu.Kernel], workloads: Sequence[Workload], core_counts: Sequence[int]
) -> list[Prediction]:
    """Each kernel has one machine, of the largest size, and each workload uses part of it."""
    predictions = []
    with showing_progress(len(kernels) * len(workloads) * len(core_counts)) as progress:
        for kernel in kernels:
            machine = qemu.Machine(kernel, max(core_counts), MEMORY_MIB, TIMEOUT)
            cases = list(product(workloads, core_counts))
            predictions += _predict(machine, cases, progress)
    return predictions


def _predict(
    machine: qemu.Machine, cases: Sequence[tuple[Workload, int]], progress: Progress
) -> list[Prediction]:
    name = qemu.KERNEL_NAMES[machine.kernel]
    with tempfile.TemporaryDirectory(prefix="abel-traces-") as directory:
        reports = _record(machine, cases, Path(directory), progress)
        progress.stage(f"{name}: replaying")
        return [
            Prediction(
                machine.kernel,
                workload,
                model,
                cores,
                throughput_per_core(Path(directory, report["trace"]), model, cores, workload),
                report["operations"],
                report["instructions"],
                report["timer"],
            )
            for (workload, cores), report in zip(cases, reports, strict=True)
            for model in MODELS
            if cores <= model.cores
        ]


def _record(
    machine: qemu.Machine,
    cases: Sequence[tuple[Workload, int]],
    directory: Path,
    progress: Progress,
) -> list[session.Report]:
    name = qemu.KERNEL_NAMES[machine.kernel]
    stages = (f"{name}: tracing {w.benchmark} {w.mode} on {cores}" for w, cores in cases)

    def start_next(output: bytes) -> None:
        for _ in range(output.count(b"\n")):
            progress.stage(next(stages))
            progress.advance()

    progress.stage(f"{name}: booting {machine.cpus} vCPUs")
    script = "\n".join(f"echo; {shlex.join(w.command(cores))} {DETACHED}" for w, cores in cases)
    trace = session.run(
        machine,
        session.whole_command(machine.kernel, ["sh", "-ec", script]),
        None,
        {"mode": "record", "traces": directory, **session.LATE_START},
        kernel_program(machine),
        on_stdout=start_next,
    )
    trace.completed().check()
    if len(trace.windows) != len(cases):
        raise AbelError(f"the plugin saw {len(trace.windows)} windows, but {len(cases)} were run")
    return trace.windows
