"""The search for programs that panic the kernel, hang it, or make it lose memory."""

import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from abel import qemu
from abel.base.errors import AbelError
from abel.base.paths import built
from abel.fuzz.encoding import encode
from abel.fuzz.generator import Generator, Lines, Program
from abel.fuzz.shrink import shrink
from abel.guest import disks, e2fs
from abel.mtrace import session

BOOT_SECONDS = 60
SECONDS_PER_PROGRAM = 2
_DISK_SIZE = 32 << 20  # small enough for a program to fill


@dataclass(frozen=True)
class Finding:
    kind: str  # findings of one kind are taken to have one cause
    report: str
    programs: Sequence[Lines]


@dataclass(frozen=True)
class Batch:
    calls: int
    reached: list[list[int]]  # for each program, the kernel instructions that it was first to run
    finding: Finding | None
    failures: int  # allocations that failed on purpose
    others: Sequence[Finding]  # of further kinds


@dataclass(frozen=True)
class Hazards:
    """What is made to go wrong beneath the programs."""

    failed_allocations: bool = False
    slowfs: str | None = None  # the options of the file system that they run in
    on_disk: bool = False

    def command(self, attached: Sequence[disks.Disk]) -> list[str]:
        words = [
            "fuzz-run",
            "--inject" if self.failed_allocations else "--explore",
            "/root/programs",
            *(disks.guest_name(attached, disk) for disk in attached),
        ]
        if self.slowfs is None:
            return words
        script = 'mount -t slowfs -o "$0" slowfs /tmp && cd /tmp && exec "$@"'
        return ["sh", "-c", script, self.slowfs, *words]


NO_HAZARDS = Hazards()


def understood(result: qemu.Result) -> qemu.Result:
    """Raises if fuzz-run could not read a program."""
    if complaint := re.search(rb"cannot parse .*", result.stderr):
        raise AbelError(f"fuzz-run {complaint[0].decode(errors='replace')}")
    return result


def _with_sources(report: str, machine: qemu.Machine) -> str:
    """Adds the source line to each address of a call."""

    def locate(found: re.Match[str]) -> str:
        kernel = str(built(f"{qemu.kernel_stem(machine)}.debug"))
        command = [
            "addr2line",
            "--inlines",
            "--basenames",
            "-e",
            kernel,
            hex(int(found[1], 16) - 1),
        ]
        places = subprocess.run(command, capture_output=True, text=True).stdout
        return " ".join([found[0], *re.findall(r"(?m)^\w+\.(?:cc|hh|S):\d+", places)])

    return re.sub(r"(?m)^ +(0xffffffff8\w+).*", locate, report)


def run_batch(
    machine: qemu.Machine, programs: Sequence[Lines], hazards: Hazards = NO_HAZARDS
) -> Batch:
    """A disk is fresh for each batch, and e2fsck must find nothing on it afterwards."""
    if not hazards.on_disk:
        return _run_batch(machine, programs, hazards)
    with tempfile.TemporaryDirectory() as folder:
        image = Path(folder, "disk")
        disks.create(image, _DISK_SIZE)
        disk = disks.Disk(image, mount_options=None, reaches_host_disk=False)
        batch = _run_batch(replace(machine, disks=[disk]), programs, hazards)
        if not batch.finding and (complaints := e2fs.complaints_of_fsck(image)):
            return replace(batch, finding=Finding("damage", complaints, programs))
    return batch


def _run_batch(machine: qemu.Machine, programs: Sequence[Lines], hazards: Hazards) -> Batch:
    output = bytearray()
    trace = session.run(
        replace(machine, timeout=BOOT_SECONDS + SECONDS_PER_PROGRAM * len(programs)),
        hazards.command(machine.disks),
        {"programs": encode(programs)},
        {"mode": "coverage"},
        on_stdout=output.extend,
    )
    rows = re.findall(r"(?m)^(\d+)(?: (\d+) (.*))?$", output.decode())
    finding = None
    others: list[Finding] = []
    if trace.error:
        kind = "hang" if isinstance(trace.error, qemu.GuestTimeoutError) else "panic"
        # The line of the program before may not have left the guest yet.
        begun = programs[: max(len(trace.windows), len(rows) + 1)]
        finding = Finding(kind, _with_sources(str(trace.error), machine), begun)
    elif complaints := [
        (row[2], lines) for row, lines in zip(rows, programs, strict=False) if row[2]
    ]:
        finding, *others = (
            Finding(text, f"with failures injected, {text}", [lines])
            for text, lines in dict(complaints).items()
        )
    elif (result := understood(trace.completed())).status != 0:
        leak = re.search("(?s)free memory: .*leaked: .*", output.decode())
        report = leak[0] if leak else f"fuzz-run ended with status {result.status}"
        finding = Finding(
            "leak" if leak else "failure",
            report if leak else f"{report}\n{result.stderr.decode()}",
            programs,
        )
    calls, failures = (sum(int(row[column] or 0) for row in rows) for column in (0, 1))
    return Batch(calls, [window["reached"] for window in trace.windows], finding, failures, others)


def shrunk(machine: qemu.Machine, finding: Finding, hazards: Hazards = NO_HAZARDS) -> Finding:
    """Keeps the programs that it takes and, if that is one, the lines."""

    def fails(programs: Sequence[Lines]) -> bool:
        nonlocal finding
        found = run_batch(machine, programs, hazards).finding
        if found is None or found.kind != finding.kind:
            return False
        finding = found
        return True

    if not fails(finding.programs[-1:]):
        shrink(finding.programs, lambda candidates: next(filter(fails, candidates), None))
    if len(finding.programs) == 1:
        shrink(
            finding.programs[0],
            lambda candidates: next((lines for lines in candidates if fails([lines])), None),
        )
    return finding


class Search:
    def __init__(
        self,
        machine: qemu.Machine,
        seed: int,
        subjects: Sequence[str] = (),
        hazards: Hazards = NO_HAZARDS,
    ) -> None:
        self._hazards = hazards
        self._machine = machine
        self._generator = Generator(seed, subjects)
        self._corpus: list[Program] = []
        self.calls = self.failures = 0
        self.reached: set[int] = set()

    def step(self, count: int) -> list[Finding]:
        programs = [self._generator.next(self._corpus) for _ in range(count)]
        batch = run_batch(self._machine, [program.lines for program in programs], self._hazards)
        self.failures += batch.failures
        self.calls += batch.calls
        for program, reached in zip(programs, batch.reached, strict=False):
            if not self.reached.issuperset(reached):
                self.reached.update(reached)
                self._corpus.append(program)
        return [batch.finding, *batch.others] if batch.finding else []

    def shrunk(self, findings: Sequence[Finding]) -> list[Finding]:
        """Only the first, since it takes many boots."""
        return [shrunk(self._machine, findings[0], self._hazards), *findings[1:]]
