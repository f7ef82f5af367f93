"""Count mode: the instructions in each window, on all cores together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from abel import qemu
from abel.guest import job
from abel.mtrace import session


class Site(NamedTuple):
    """One instruction of the kernel."""

    pc: int
    executions: int
    is_locked: bool


@dataclass(frozen=True)
class Window:
    """A `rep` instruction counts once, and a NOP not at all."""

    operations: int
    user: int
    kernel: int
    locked: int
    sites: Sequence[Site]  # empty unless asked for
    heading: session.Heading = field(default_factory=session.Heading)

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
) -> session.Trace[Window]:
    arguments = {"mode": "count"} | ({"profile": "on"} if with_sites else {})
    arguments |= session.LATE_START if late_start else {}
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
    )
