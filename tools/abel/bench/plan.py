"""What `abel bench` runs, and for how long."""

from dataclasses import dataclass

from abel.qemu import Kernel

CALLS = "callbench"  # the cost of single calls, so it runs on one core only
DISK = "diskbench"  # it has boots of its own, with a fresh disk
NETWORK = "netbench"  # it too, since on Abel it needs the card that turns frames back

# Counted windows on a disk have so many operations, since the clock also runs while it waits.
DURABLE_MAIL = ("mailbench", "durable")
DISK_OPERATIONS = {
    (DISK, "small"): 2000,
    (DISK, "large"): 128,
    (DISK, "save"): 200,
    (DISK, "overwrite"): 200,
    DURABLE_MAIL: 200,
}

# The modes that each benchmark runs by default, the commutative one first.
BENCHMARKS = {
    "statbench": ["fstatx", "fstat", "fstat-shared"],
    "openbench": ["anyfd", "lowest"],
    "mailbench": ["commutative", "regular"],
    "mapbench": ["local", "pipeline", "global"],
    "commutebench": ["lookup", "names", "pread", "pwrite", "map"],
    NETWORK: ["connect", "request", "udp"],
    DISK: [mode for benchmark, mode in DISK_OPERATIONS if benchmark == DISK],
    CALLS: [
        *("getppid", "fstat", "open", "link", "create", "rename"),
        *("pread", "pipe", "mmap", "fork", "spawn"),
    ],
}

# What a reader needs to make sense of a plot.
NOTES = {
    "statbench": "An operation is a stat or a link and unlink; on one core it is all three.",
    NETWORK: "Without a device: Abel's frames turn back in the kernel; Linux uses its loopback.",
}


def boot_options(benchmark: str, kernel: Kernel) -> tuple[str, ...]:
    """Abel's loopback has no packets, and so would leave its TCP/IP unmeasured."""
    return ("ip=mirror",) if (benchmark, kernel) == (NETWORK, "abel") else ()


def command(benchmark: str, mode: str, cores: int, kernel: Kernel) -> list[str]:
    """For a machine that has the `boot_options`."""
    mirror = ["--address=192.0.2.2"] if boot_options(benchmark, kernel) else []
    return [benchmark, f"--mode={mode}", f"--cores={cores}", *mirror]


@dataclass(frozen=True)
class Plan:
    benchmarks: tuple[str, ...]
    counted_seconds: float  # of guest time, in which an instruction takes a nanosecond
    timed_seconds: float
    timed_runs: int
    boot_cpus: tuple[int, ...]
    cores: tuple[int, ...] = (1,)
    kvm: bool = False
    has_durable_mail: bool = True

    def modes(self, benchmark: str) -> list[str]:
        mailbench, durable = DURABLE_MAIL
        return BENCHMARKS[benchmark] + [durable] * (
            self.has_durable_mail and benchmark == mailbench
        )

    @property
    def timing(self) -> str:
        return "timed under KVM" if self.kvm else "timed under emulation"


FULL = Plan(
    tuple(BENCHMARKS), counted_seconds=0.1, timed_seconds=0.5, timed_runs=3, boot_cpus=(2, 80)
)
QUICK = Plan(
    tuple(name for name in BENCHMARKS if name not in ("commutebench", NETWORK, DISK)),
    counted_seconds=0.02,
    timed_seconds=0.15,
    timed_runs=1,
    boot_cpus=(2,),
    has_durable_mail=False,
)


def core_counts(cpus: int, quick: bool) -> tuple[int, ...]:
    """One, all, and unless `quick` the powers of two between them."""
    powers = [] if quick else [1 << shift for shift in range(cpus.bit_length())]
    return tuple(sorted({1, *powers, cpus}))
