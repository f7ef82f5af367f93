"""Takes traces, and replays each on the modelled machines."""

import shlex
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from statistics import fmean

from abel import qemu, qemu10
from abel.base.errors import AbelError
from abel.bench.plan import boot_options
from abel.guest import disks, job
from abel.mtrace import session
from abel.mtrace.program import kernel_program
from abel.mtrace.span import WHOLE, Span
from abel.report.progress import Progress, showing_progress
from abel.scale.machines import MODELS, Model
from abel.scale.plan import Workload
from abel.scale.replay import Played, Replay, interpret, play

MEMORY_MIB = 4096  # commutebench's mode memory fills 32 MiB on each core
BUS: disks.Bus = "virtio"  # on 80 traced vCPUs, Linux has stalled with NVMe
TIMEOUT = 4 * 3600
LARGEST_TRACE = 4 << 30  # bytes

# Like any server, a benchmark has a log. The job's own streams are pipes, and on either kernel all
# the processes that inherit a pipe change one count.
DETACHED = "</dev/null >log 2>&1 || { cat log >&2; exit 1; }"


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

    def replay(report: session.Report, model: Model) -> Replay:
        played = play(directory / report["trace"], machine.kernel, model, machine.cpus)
        return interpret(played, report, model)

    with _trace_directory() as directory:
        trace = _record(machine, command, directory, files, span, on_output, on_output)
        windows = [[replay(report, model) for model in models] for report in trace.windows]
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
    predictions: list[Prediction] = []
    with showing_progress(len(kernels) * len(workloads) * len(core_counts)) as progress:
        for kernel in kernels:
            boots: dict[tuple[tuple[str, ...], bool], list[Workload]] = {}
            for workload in workloads:
                needs = boot_options(workload.benchmark, kernel), workload.needs_disk
                boots.setdefault(needs, []).append(workload)
            machine = qemu.Machine(kernel, max(core_counts), MEMORY_MIB, TIMEOUT)
            for (options, needs_disk), its_workloads in boots.items():
                cases = list(product(its_workloads, core_counts))
                with disks.scratch(needs_disk, reaches_host_disk=False, bus=BUS) as attached:
                    booted = replace(machine, kernel_options=options, disks=attached)
                    predictions += _predict(booted, cases, models, progress)
    return predictions


def _predict(
    machine: qemu.Machine,
    cases: Sequence[tuple[Workload, int]],
    models: Sequence[Model],
    progress: Progress,
) -> Iterator[Prediction]:
    """One boot serves all cases, and each trace is replayed and removed as soon as it is taken."""
    kernel, name = machine.kernel, qemu.KERNEL_NAMES[machine.kernel]
    results: list[list[tuple[Model, Played]]] = []

    def finish_case() -> None:
        workload, cores = cases[len(results)]
        trace = directory / str(len(results))
        fitting = (each for each in models if each == models[0] or cores <= each.cores)
        results.append(
            [(each, play(trace, kernel, each, cores, workload.independent)) for each in fitting]
        )
        shutil.rmtree(trace)
        progress.advance()

    def follow(output: bytes) -> None:
        for sign in output.decode():
            if sign == "]":
                finish_case()
            else:
                workload, cores = cases[len(results)]
                progress.stage(f"{name}: tracing {workload.benchmark} {workload.mode} on {cores}")

    progress.stage(f"{name}: booting {machine.cpus} vCPUs")
    commands = (shlex.join(workload.command(kernel, cores)) for workload, cores in cases)
    script = "\n".join(f"printf [; {command} {DETACHED}; printf ]" for command in commands)
    script = f"cd {disks.MOUNT_POINT}\n" * len(machine.disks) + script
    with _trace_directory() as directory:
        trace = _record(machine, ["sh", "-ec", script], directory, on_stdout=follow)
    trace.completed().check()
    if len(trace.windows) != len(cases):
        raise AbelError(f"the plugin saw {len(trace.windows)} of {len(cases)} windows")
    for (workload, cores), report, result in zip(cases, trace.windows, results, strict=True):
        for model, played in result:
            replay = interpret(played, report, model)
            rate = throughput_per_core(replay, workload)
            yield Prediction(kernel, workload, model, cores, rate, replay)


def throughput_per_core(played: Replay, workload: Workload) -> float:
    counted = played.each_core[:: workload.stride]
    if not (all if workload.independent else any)(core.operations for core in counted):
        raise AbelError(f"the trace of {workload.benchmark} {workload.mode} lacks operations")
    if workload.independent:
        return fmean(core.operations / core.seconds for core in counted)
    return fmean(core.operations for core in counted) / played.seconds


@contextmanager
def _trace_directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="abel-traces-") as directory:
        yield Path(directory)


def _record(
    machine: qemu.Machine,
    command: Sequence[str],
    directory: Path,
    files: job.Files | None = None,
    span: Span | None = WHOLE,
    on_stdout: qemu.Sink | None = None,
    on_stderr: qemu.Sink | None = None,
) -> session.Trace[session.Report]:
    if machine.kernel == "linux":  # QEMU 7.2 has corrupted its flags on many traced vCPUs
        machine = replace(machine, emulator=qemu10.in_place_of_older(8))
    limit = min(LARGEST_TRACE, shutil.disk_usage(directory).free // 2)
    trace = session.run(
        machine,
        session.whole_command(machine.kernel, command, span) if span else command,
        files,
        {"mode": "record", "traces": directory, "limit": limit, **session.LATE_START},
        kernel_program(machine),
        on_stdout,
        on_stderr,
    )
    if not all(report["whole"] for report in trace.windows):
        raise AbelError(
            f"the trace on {machine.cpus} cores outgrew its {limit >> 20:,} MiB of disk: "
            "give the command less work, or trace a part with --skip and --duration"
        )
    return trace
