"""Count mode: the instructions in each window, on all cores together."""

from collections.abc import Sequence
from dataclasses import dataclass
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

    @property
    def instructions(self) -> int:
        return self.user + self.kernel


def run(
    machine: qemu.Machine,
    command: Sequence[str],
    files: job.Files | None = None,
    on_stdout: qemu.Sink | None = None,
    on_stderr: qemu.Sink | None = None,
    with_sites: bool = False,
    late_start: bool = False,
) -> tuple[qemu.Result, list[Window]]:
    arguments = {"mode": "count"} | ({"profile": "on"} if with_sites else {})
    arguments |= session.LATE_START if late_start else {}
    trace = session.run(machine, command, files, arguments, None, on_stdout, on_stderr)
    return trace.completed(), [
        Window(
            report["operations"],
            report["user"],
            report["kernel"],
            report["locked"],
            [Site(*site) for site in report["sites"]],
        )
        for report in trace.windows
    ]
