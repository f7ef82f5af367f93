"""Takes traces, and replays each on the modelled machines."""

import shlex
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean

from abel import qemu
from abel.base.errors import AbelError
from abel.guest import job
from abel.mtrace import session
from abel.mtrace.program import kernel_program
from abel.mtrace.span import WHOLE, Span
from abel.report.progress import Progress, showing_progress
from abel.scale.machines import MODELS, Model
from abel.scale.plan import Workload
from abel.scale.replay import Replay, replay

MEMORY_MIB = 4096  # commutebench's mode memory fills 32 MiB on each core
TIMEOUT = 3600
LARGEST_TRACE = 4 << 30  # bytes
INSTRUCTIONS_IN_A_BOOT = 10**9

# Like any server, a benchmark has a log. The job's own streams are pipes, and on either kernel all
# the processes that inherit a pipe change one count.
DETACHED = "</dev/null >log 2>&1 || { cat log >&2; exit 1; }"

Case = tuple[Workload, int]  # with a number of cores


@dataclass(frozen=True)
class Prediction:
    kernel: qemu.Kernel
    workload: Workload
    model: Model
    cores: int
    throughput: float  # operations in a second, on each core
    replay: Replay


def model_command(
    machine: qemu.Machine,
    command: Sequence[str],
    files: job.Files | None,
    models: Sequence[Model],
    span: Span | None = WHOLE,
    on_output: qemu.Sink | None = None,
) -> session.Trace[list[Replay]]:
    """Each window has a replay for each of the models, on all the machine's cores.

    With no `span`, the command must run mtrace-run itself.
    """
    with _recording(machine, command, files, span, on_output) as (directory, trace):
        windows = [
            [replay(directory, report, machine.kernel, model, machine.cpus) for model in models]
            for report in trace.windows
        ]
    return session.Trace(trace.result, trace.error, windows)


def predict(
    kernels: Sequence[qemu.Kernel],
    workloads: Sequence[Workload],
    core_counts: Sequence[int],
    models: Sequence[Model] = MODELS,
) -> list[Prediction]:
    """The machine is always of the largest size, and each run of a workload uses part of it.

    The first of the models is extended to any number of cores. The others stop at their own.
    """
    predictions = []
    with showing_progress(len(kernels) * len(workloads) * len(core_counts)) as progress:
        for kernel in kernels:
            machine = qemu.Machine(kernel, max(core_counts), MEMORY_MIB, TIMEOUT)
            for cases in _boots(kernel, product(workloads, core_counts)):
                predictions += _predict(machine, cases, models, progress)
    return predictions


def _boots(kernel: qemu.Kernel, cases: Iterable[Case]) -> list[list[Case]]:
    """The traces of one boot are on disk together, so each boot takes only a few."""
    boots: list[list[Case]] = []
    room = 0
    for workload, cores in cases:
        length = workload.length(kernel, cores)
        if not boots or length > room:
            boots.append([])
            room = INSTRUCTIONS_IN_A_BOOT
        boots[-1].append((workload, cores))
        room -= length
    return boots


def _predict(
    machine: qemu.Machine, cases: Sequence[Case], models: Sequence[Model], progress: Progress
) -> Iterator[Prediction]:
    kernel, name = machine.kernel, qemu.KERNEL_NAMES[machine.kernel]
    stages = (f"{name}: tracing {w.benchmark} {w.mode} on {cores}" for w, cores in cases)

    def start_next(output: bytes) -> None:
        for _ in range(output.count(b"\n")):
            progress.stage(next(stages))
            progress.advance()

    progress.stage(f"{name}: booting {machine.cpus} vCPUs")
    script = "\n".join(f"echo; {shlex.join(w.command(kernel, n))} {DETACHED}" for w, n in cases)
    with _recording(machine, ["sh", "-ec", script], on_stdout=start_next) as (directory, trace):
        trace.completed().check()
        if len(trace.windows) != len(cases):
            raise AbelError(f"the plugin saw {len(trace.windows)} of {len(cases)} windows")
        progress.stage(f"{name}: replaying")
        for (workload, cores), report in zip(cases, trace.windows, strict=True):
            for model in (each for each in models if each == models[0] or cores <= each.cores):
                played = replay(directory, report, kernel, model, cores, workload.independent)
                rate = throughput_per_core(played, workload)
                yield Prediction(kernel, workload, model, cores, rate, played)


def throughput_per_core(played: Replay, workload: Workload) -> float:
    counted = played.each_core[:: workload.stride]
    if not (all if workload.independent else any)(core.operations for core in counted):
        raise AbelError(f"the trace of {workload.benchmark} {workload.mode} lacks operations")
    if workload.independent:
        return fmean(core.operations / core.seconds for core in counted)
    return fmean(core.operations for core in counted) / played.seconds


@contextmanager
def _recording(
    machine: qemu.Machine,
    command: Sequence[str],
    files: job.Files | None = None,
    span: Span | None = WHOLE,
    on_stderr: qemu.Sink | None = None,
    on_stdout: qemu.Sink | None = None,
) -> Iterator[tuple[Path, session.Trace[session.Report]]]:
    with tempfile.TemporaryDirectory(prefix="abel-traces-") as directory:
        limit = min(LARGEST_TRACE, shutil.disk_usage(directory).free // 2)
        trace = session.run(
            machine,
            session.whole_command(machine.kernel, command, span) if span else command,
            files,
            {"mode": "record", "traces": directory, "limit": limit, **session.LATE_START},
            kernel_program(machine),
            on_stdout or on_stderr,
            on_stderr,
        )
        if not all(report["whole"] for report in trace.windows):
            raise AbelError(
                f"the trace on {machine.cpus} cores outgrew its {limit >> 20:,} MiB of disk: "
                "give the command less work, or trace a part with --skip and --duration"
            )
        yield Path(directory), trace
