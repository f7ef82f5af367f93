"""The workloads of user/calibrate/contend.c, on real cores and on modelled ones."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

from abel import qemu
from abel.base.errors import AbelError
from abel.calibrate.native import Run, Samples, whole_rounds
from abel.scale import predict
from abel.scale.machines import Model

# A round is far shorter than a time slice, so that most are undisturbed even on a busy host.
NATIVE_OPERATIONS, NATIVE_ROUNDS = 2000, 21
MEMORY_MIB, MEMORY_MIB_PER_CORE = 1024, 80
TIMEOUT = 3600


class Workload(NamedTuple):
    name: str
    shares: bool  # its threads write lines that others use
    traced_operations: int = 5000  # for each core; a chase goes round its ring twice or more


WORKLOADS = (
    Workload("private-counter", False),
    Workload("shared-counter", True),
    Workload("tight-counter", True),
    Workload("false-sharing", True),
    Workload("read-mostly", True),
    Workload("spin-lock", True),
    Workload("ticket-lock", True),
    Workload("mutex", True),
    Workload("queue", True),
    Workload("chase-16K", False),
    Workload("chase-256K", False, 1 << 15),
    Workload("chase-4M", False, 1 << 18),
    Workload("chase-64M", False, 1 << 19),
)


def native_run(workload: Workload, cpus: Sequence[int]) -> Run:
    return Run(tuple(cpus), ("contend", workload.name, str(NATIVE_OPERATIONS), str(NATIVE_ROUNDS)))


def measured_rates(run: Run, samples: Samples) -> list[float]:
    """Operations a second on all cores together, in the median round of each pass."""
    operations = NATIVE_OPERATIONS * len(run.cpus)
    return [operations / _typical_seconds(output) for output in samples.outputs[run]]


def _typical_seconds(output: str) -> float:
    """If every round was preempted, the quickest is nearest the truth."""
    return median(whole_rounds(output) or [min(map(float, output.split()[::2]))])


def modelled_rates(
    kernel: qemu.Kernel, workloads: Sequence[Workload], cores: int, model: Model
) -> Mapping[Workload, float]:
    machine = qemu.Machine(kernel, cores, MEMORY_MIB + MEMORY_MIB_PER_CORE * cores, TIMEOUT)
    script = "\n".join(f"contend {each.name} {each.traced_operations} 1" for each in workloads)
    trace = predict.model_command(machine, ["sh", "-ec", script], None, [model])
    trace.completed().check()
    if len(trace.windows) != len(workloads):
        raise AbelError(f"mtrace saw {len(trace.windows)} windows, but {len(workloads)} were run")
    return {
        workload: replay.operations / replay.seconds
        for workload, (replay,) in zip(workloads, trace.windows, strict=True)
    }
