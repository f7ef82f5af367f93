"""Sharing mode: the cache lines that one core writes and another uses."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from abel import qemu
from abel.guest import job
from abel.mtrace import session
from abel.mtrace.naming import Access, Namer, Use, data_of
from abel.mtrace.program import ElfProgram, kernel_program


@dataclass(frozen=True)
class Line:
    transfers: int  # writes that another core's access could have followed
    false_sharing: bool  # no core used a byte that another wrote
    accesses: Mapping[Access, int]  # with how often each was made

    @property
    def data(self) -> list[str]:
        """What the line holds, with what is written most first."""
        order = sorted(self.accesses, key=lambda access: (not access.write, -self.accesses[access]))
        return data_of(order)

    @property
    def cores(self) -> set[int]:
        return {access.core for access in self.accesses}

    @property
    def writes(self) -> Counter[int]:
        """By core."""
        writes: Counter[int] = Counter()
        for access, times in self.accesses.items():
            writes[access.core] += times * access.write
        return +writes


@dataclass(frozen=True)
class Window:
    operations: int
    contended: int  # the number of lines, listed or not
    transfers: int  # of all those lines
    lines: Sequence[Line]  # worst first


def run(
    machine: qemu.Machine,
    command: Sequence[str],
    files: job.Files | None = None,
    on_output: qemu.Sink | None = None,
    user_program: ElfProgram | None = None,
    most_lines: int | None = None,
    kernel_only: bool = False,
    late_start: bool = False,
) -> tuple[qemu.Result, list[Window]]:
    kernel = kernel_program(machine.kernel)
    arguments = {"mode": "sharing"} | ({} if most_lines is None else {"lines": str(most_lines)})
    arguments |= {"user": "off"} if kernel_only else {}
    arguments |= session.LATE_START if late_start else {}
    trace = session.run(machine, command, files, arguments, kernel, on_output, on_output)
    result = trace.completed()
    uses = (Use(*use) for report in trace.windows for line in report["lines"] for use in line[2:])
    namer = Namer(machine.kernel, kernel, uses, user_program)
    return result, [_named(report, namer) for report in trace.windows]


def _named(report: session.Report, namer: Namer) -> Window:
    bases = dict(report["bases"])
    lines = []
    for transfers, false_sharing, *uses in report["lines"]:
        accesses: Counter[Access] = Counter()
        for use in map(Use._make, uses):
            accesses[namer.access(use, bases)] += use.times
        lines.append(Line(transfers, false_sharing, accesses))
    return Window(report["operations"], report["contended"], report["transfers"], lines)
