"""Count mode: the instructions in each window, on all cores together."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from abel import qemu
from abel.guest import job
from abel.mtrace import session


class Site(NamedTuple):
    """One instruction of the kernel."""

    pc: int
    executions: int
    is_locked: bool


class Hidden(NamedTuple):
    """What a count of instructions hides; see tools/mtrace/hidden.c."""

    tlb_flushes: float
    page_flushes: float
    cr3_writes: float
    msr_writes: float
    ipis: float
    lines: float  # the distinct cache lines of data in each operation, added up
    footprint: float  # those of the whole window, on each core, added up

    def per_operation(self, operations: int) -> "Hidden":
        return Hidden(*(total / operations for total in self))._replace(footprint=self.footprint)


HIDDEN_NAMES = {
    "tlb_flushes": "TLB flushes",
    "page_flushes": "page flushes",
    "cr3_writes": "CR3 writes",
    "msr_writes": "MSR writes",
    "ipis": "IPIs",
    "lines": "cache lines",
    "footprint": "footprint",
}


@dataclass(frozen=True)
class Window:
    """A `rep` instruction counts once, and a NOP not at all."""

    operations: int
    user: int
    kernel: int
    locked: int
    sites: Sequence[Site]  # empty unless asked for
    heading: session.Heading = field(default_factory=session.Heading)
    hidden: Hidden | None = None  # if asked for

    @property
    def instructions(self) -> int:
        return self.user + self.kernel


def trace(
    machine: qemu.Machine,
    command: Sequence[str],
    files: job.Files | None = None,
    on_stdout: qemu.Sink | None = None,
    on_stderr: qemu.Sink | None = None,
    with_sites: bool = False,
    late_start: bool = False,
    with_hidden: bool = False,
    short_turns: bool = False,
) -> session.Trace[Window]:
    arguments = {"mode": "count"} | ({"profile": "on"} if with_sites else {})
    arguments |= session.LATE_START if late_start else {}
    arguments |= session.SHORT_TURNS if short_turns else {}
    if with_hidden:
        arguments["hidden"] = "on"
        machine = replace(machine, cpu_model=f"{machine.cpu_model},x2apic=off")
    reports = session.run(machine, command, files, arguments, None, on_stdout, on_stderr)
    return session.Trace(reports.result, reports.error, [*map(_window, reports.windows)])


run = session.to_completion(trace)


def _window(report: session.Report) -> Window:
    return Window(
        report["operations"],
        report["user"],
        report["kernel"],
        report["locked"],
        [Site(*site) for site in report["sites"]],
        session.Heading.of(report),
        Hidden(**report["hidden"]) if "hidden" in report else None,
    )
