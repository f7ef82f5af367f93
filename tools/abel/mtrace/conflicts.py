"""Conflict mode: do the calls in a window write memory that one another use?

docs/mtrace.md has the two sets of rules, `paper` and `strict`.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

from abel import qemu
from abel.guest import job
from abel.mtrace import session
from abel.mtrace.images import Image
from abel.mtrace.naming import Access, Namer, Use, data_of
from abel.mtrace.program import kernel_program

RULES = ("paper", "strict")

_naming = threading.Lock()  # guests run in parallel, but share one reader of DWARF


@dataclass(frozen=True)
class Conflict:
    first: Access
    second: Access
    false_sharing: bool  # the two used different bytes of the line

    @property
    def data(self) -> str:
        return " / ".join(data_of([self.first, self.second]))

    def __str__(self) -> str:
        kind = " (false sharing)" if self.false_sharing else ""
        return f"{self.data}{kind}: {self.first}; {self.second}"


@dataclass(frozen=True)
class Window:
    finished: bool  # the guest marked its end
    calls: int
    paper: tuple[Conflict, ...]
    strict: tuple[Conflict, ...]


def run(
    machine: qemu.Machine,
    command: Sequence[str],
    files: job.Files | None = None,
    on_stdout: qemu.Sink | None = None,
    images: Sequence[Image] = (),
) -> session.Trace[Window]:
    kernel = kernel_program(machine)
    trace = session.run(machine, command, files, {"mode": "conflict"}, kernel, on_stdout)
    uses = (
        Use(*side)
        for report in trace.windows
        for rules in RULES
        for _, *sides in report[rules]
        for side in sides
    )
    namer = Namer(machine.kernel, kernel, uses, images)
    with _naming:
        windows = [
            Window(report["finished"], report["calls"], *(_named(report, r, namer) for r in RULES))
            for report in trace.windows
        ]
    return session.Trace(trace.result, trace.error, windows)


def _named(report: session.Report, rules: str, namer: Namer) -> tuple[Conflict, ...]:
    bases = dict(report["bases"])
    conflicts = (
        Conflict(namer.access(Use(*first), bases), namer.access(Use(*second), bases), false_sharing)
        for false_sharing, first, second in report[rules]
    )
    return tuple(dict.fromkeys(conflicts))  # a copied page is 64 lines with one description
