"""What `abel scale` traces, and for how long."""

from dataclasses import dataclass

from abel.bench.plan import DISK_OPERATIONS, DURABLE_MAIL, NETWORK, command
from abel.qemu import Kernel

CORE_COUNTS = (1, 2, 6, 10, 20, 30, 48, 60, 80)
PROGRAM_CORE_COUNTS = (1, 2, 10, 40, 80)  # fewer, since each takes a boot
QUICK_CORE_COUNTS = (1, 10, 80)

# Traced time advances by a nanosecond for each instruction of any core.
INSTRUCTIONS_PER_SECOND = 10**9
SHORTEST_TRACE = 40_000_000  # instructions of all cores: ten ticks, with the frees that they bring
LONGEST_WARM_UP = 5_000_000  # instructions for each core
SHORTEST_WARM_UP_SECONDS = 0.02  # several epochs, so that freed memory is coming back

# On a disk the clock also runs while the host works, so a trace has a number of operations.
DISK_OPERATIONS_ON_EACH_CORE = 8
FEWEST_DISK_OPERATIONS = 160  # on all cores together


@dataclass(frozen=True)
class Workload:
    benchmark: str
    mode: str
    instructions: int = 1_000_000  # the length of the trace, for each core
    independent: bool = True  # no thread's operations wait for another's
    stride: int = 1  # the throughput is that of every so-manyth core
    longer_on_abel: int = 1  # where a curve is flat, even the start and the end of a trace show

    @property
    def names(self) -> tuple[str, str]:
        """By which it can be selected."""
        return self.benchmark, f"{self.benchmark}:{self.mode}"

    @property
    def needs_disk(self) -> bool:
        return (self.benchmark, self.mode) in DISK_OPERATIONS

    def length(self, kernel: Kernel, cores: int) -> int:
        """In instructions of all cores."""
        each = self.instructions * (self.longer_on_abel if kernel == "abel" else 1)
        return max(each * cores, SHORTEST_TRACE)

    def command(self, kernel: Kernel, cores: int) -> list[str]:
        words = [*command(self.benchmark, self.mode, cores, kernel), "--take-turns"]
        if self.needs_disk:
            operations = max(DISK_OPERATIONS_ON_EACH_CORE, -(-FEWEST_DISK_OPERATIONS // cores))
            return [*words, f"--operations={operations}"]
        length = self.length(kernel, cores)
        warm_up = min(length / 2, LONGEST_WARM_UP * cores) / INSTRUCTIONS_PER_SECOND
        return [
            *words,
            f"--seconds={length / INSTRUCTIONS_PER_SECOND:f}",
            f"--warmup={max(warm_up, SHORTEST_WARM_UP_SECONDS):f}",
        ]


WORKLOADS = (
    # As in the paper, statbench's throughput is that of the cores that stat.
    *(Workload("statbench", mode, stride=2) for mode in ("fstatx", "fstat", "fstat-shared")),
    *(Workload("openbench", mode) for mode in ("anyfd", "lowest")),
    Workload("mailbench", "commutative", 6_000_000, independent=False, longer_on_abel=4),
    Workload("mailbench", "regular", 3_000_000, independent=False),
    Workload(*DURABLE_MAIL, independent=False),
    Workload("mapbench", "local"),
    *(Workload("mapbench", mode, independent=False) for mode in ("pipeline", "global")),
    *(
        Workload("commutebench", mode)
        for mode in (
            "lock-files",
            "truncate",
            "threads",
            "move",
            "segments",
            "lock-ranges",
            "extend",
        )
    ),
    Workload("commutebench", "fork", 3_000_000),
    Workload("commutebench", "memory", 10_000_000),  # long enough to free what it has filled
    Workload(NETWORK, "connect", 3_000_000, independent=False),
    *(Workload(NETWORK, mode) for mode in ("request", "udp")),
)
