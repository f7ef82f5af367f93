"""Sharing mode: the cache lines that one core writes and another uses."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from abel import qemu
from abel.guest import job
from abel.mtrace import session
from abel.mtrace.images import Image
from abel.mtrace.naming import Access, Namer, Use, data_of
from abel.mtrace.program import kernel_program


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

    def transfers_between(self, cores_per_socket: int) -> int:
        """Those of the transfers that could have crossed from one socket to another."""
        by_socket: Counter[int] = Counter()
        for access, times in self.accesses.items():
            by_socket[access.core // cores_per_socket] += times
        return sum(
            min(writes, by_socket.total() - by_socket[core // cores_per_socket])
            for core, writes in self.writes.items()
        )


@dataclass(frozen=True)
class Window:
    operations: int
    contended: int  # the number of lines, listed or not
    transfers: int  # of all those lines
    lines: Sequence[Line]  # worst first
    heading: session.Heading = field(default_factory=session.Heading)


def trace(
    machine: qemu.Machine,
    command: Sequence[str],
    files: job.Files | None = None,
    on_output: qemu.Sink | None = None,
    images: Sequence[Image] = (),
    most_lines: int | None = None,
    kernel_only: bool = False,
    late_start: bool = False,
    pairs: bool = False,
    short_turns: bool = False,
) -> session.Trace[Window]:
    """With `pairs`, each aligned 128 bytes count as one line."""
    kernel = kernel_program(machine)
    arguments = {"mode": "sharing"} | ({} if most_lines is None else {"lines": str(most_lines)})
    arguments |= {"user": "off"} if kernel_only else {}
    arguments |= {"pairs": "on"} if pairs else {}
    arguments |= session.LATE_START if late_start else {}
    arguments |= session.SHORT_TURNS if short_turns else {}
    reports = session.run(machine, command, files, arguments, kernel, on_output, on_output)
    uses = (Use(*use) for report in reports.windows for line in report["lines"] for use in line[2:])
    namer = Namer(machine.kernel, kernel, uses, images)
    windows = [_named(report, namer) for report in reports.windows]
    return session.Trace(reports.result, reports.error, windows)


run = session.to_completion(trace)


def _named(report: session.Report, namer: Namer) -> Window:
    bases = dict(report["bases"])
    lines = []
    for transfers, false_sharing, *uses in report["lines"]:
        accesses: Counter[Access] = Counter()
        for use in map(Use._make, uses):
            accesses[namer.access(use, bases)] += use.times
        lines.append(Line(transfers, false_sharing, accesses))
    heading = session.Heading.of(report)
    return Window(report["operations"], report["contended"], report["transfers"], lines, heading)
