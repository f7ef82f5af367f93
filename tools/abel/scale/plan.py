"""What `abel scale` traces, and for how long."""

from dataclasses import dataclass

CORE_COUNTS = (1, 2, 6, 10, 20, 30, 48, 60, 80)
PROGRAM_CORE_COUNTS = (1, 2, 10, 40, 80)  # fewer, since each takes a boot
QUICK_CORE_COUNTS = (1, 10, 80)

# Traced time advances by a nanosecond for each instruction of any core.
INSTRUCTIONS_PER_SECOND = 10**9
SHORTEST_WARM_UP_SECONDS = 0.02  # several epochs, so that freed memory is coming back


@dataclass(frozen=True)
class Workload:
    benchmark: str
    mode: str
    instructions: int = 1_000_000  # the length of the trace, for each core
    independent: bool = True  # no thread's operations wait for another's
    stride: int = 1  # the throughput is that of every so-manyth core

    @property
    def names(self) -> tuple[str, str]:
        """By which it can be selected."""
        return self.benchmark, f"{self.benchmark}:{self.mode}"

    def command(self, cores: int) -> list[str]:
        seconds = self.instructions * cores / INSTRUCTIONS_PER_SECOND
        return [
            *(self.benchmark, f"--mode={self.mode}", f"--cores={cores}", "--take-turns"),
            f"--seconds={seconds:f}",
            f"--warmup={max(seconds / 2, SHORTEST_WARM_UP_SECONDS):f}",
        ]


WORKLOADS = (
    # As in the paper, statbench's throughput is that of the cores that stat.
    *(Workload("statbench", mode, stride=2) for mode in ("fstatx", "fstat", "fstat-shared")),
    *(Workload("openbench", mode) for mode in ("anyfd", "lowest")),
    Workload("mailbench", "commutative", 6_000_000, independent=False),
    Workload("mailbench", "regular", 3_000_000, independent=False),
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
)
