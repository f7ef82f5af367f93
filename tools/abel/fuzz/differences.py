"""The search for programs that do one thing on Abel and another on Linux."""

import errno
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import zip_longest

from abel import qemu
from abel.fuzz.crashes import BOOT_SECONDS, SECONDS_PER_PROGRAM, Finding, understood
from abel.fuzz.encoding import encode
from abel.fuzz.generator import Generator, Lines
from abel.fuzz.shrink import shrink

NOT_REACHED = "0:none"

# Linux's root may be a ramfs, which lacks what programs expect of a file system. Debian turns on
# some limits on links that Linux leaves off.
_ON_TMPFS = (
    "for limit in /proc/sys/fs/protected_*; do [ -e $limit ] && echo 0 >$limit; done; "
    "mount -t tmpfs tmpfs /tmp && cd /tmp && cp /bin/fuzz-run . && "
    "exec ./fuzz-run --compare /root/programs"
)


@dataclass(frozen=True)
class Run:
    calls: int
    outcomes: list[str]  # for each line, RESULT:DIGEST


def run_programs(machine: qemu.Machine, programs: Sequence[Lines]) -> list[Run]:
    result = qemu.run(
        replace(machine, timeout=2 * (BOOT_SECONDS + SECONDS_PER_PROGRAM * len(programs))),
        ["sh", "-c", _ON_TMPFS],
        {"programs": encode(programs)},
    ).check()
    rows = map(str.split, understood(result).stdout.decode().splitlines())
    return [Run(int(calls), outcomes) for calls, *outcomes in rows]


def describe(line: str, outcome: str) -> str:
    """The result alone, without the digest of the output."""
    result = int(outcome.split(":")[0])
    if outcome == NOT_REACHED:
        return "not reached"
    if result < 0 and line.startswith(("load", "store")):
        return f"signal {-result}"
    return errno.errorcode.get(-result) or (hex(result) if result > 1 << 32 else str(result))


def first_difference(lines: Lines, abel: Run, linux: Run) -> Finding | None:
    pairs = zip_longest(abel.outcomes, linux.outcomes, fillvalue=NOT_REACHED)
    for index, (ours, theirs) in enumerate(pairs):
        if ours != theirs:
            line = lines[index]
            here, there = describe(line, ours), describe(line, theirs)
            what = f"{here} on Abel, {there} on Linux" if here != there else "different output"
            kind = f"{line.split()[0]}: {what}"
            return Finding(kind, kind, [lines[: index + 1]])
    return None


def run_on_both(machine: qemu.Machine, programs: Sequence[Lines]) -> list[tuple[Lines, Run, Run]]:
    with ThreadPoolExecutor() as pool:
        abel, linux = pool.map(
            lambda kernel: run_programs(replace(machine, kernel=kernel), programs), qemu.KERNELS
        )
    return list(zip(programs, abel, linux, strict=True))


def show(machine: qemu.Machine, programs: Sequence[Lines]) -> bool:
    """Prints each line with its results, and says whether any differ."""
    runs = run_on_both(machine, programs)
    print(f"  {'Abel':15}{'Linux':15}")
    for lines, abel, linux in runs:
        rows = zip_longest(lines, abel.outcomes, linux.outcomes, fillvalue=NOT_REACHED)
        for line, ours, theirs in rows:
            mark = " " if ours == theirs else "!"
            print(f"{mark} {describe(line, ours):15}{describe(line, theirs):15}{line}")
    return any(first_difference(*each) for each in runs)


class Search:
    def __init__(self, machine: qemu.Machine, seed: int) -> None:
        self._machine = machine
        self._generator = Generator(seed, portable=True)
        self.calls = 0

    def _compare(self, programs: Sequence[Lines]) -> tuple[int, list[Finding]]:
        runs = run_on_both(self._machine, programs)
        found = [finding for each in runs if (finding := first_difference(*each))]
        return sum(abel.calls for _, abel, _ in runs), found

    def step(self, count: int) -> list[Finding]:
        final = self._generator.final_lines
        calls, found = self._compare(
            [[*self._generator.fresh().lines, *final] for _ in range(count)]
        )
        self.calls += calls
        return found

    def shrunk(self, finding: Finding) -> Finding:
        *earlier, last = finding.programs[0]

        def first_failing(candidates: Sequence[Lines]) -> Lines | None:
            _, found = self._compare([[*lines, last] for lines in candidates])
            return next(
                (each.programs[0][:-1] for each in found if each.kind == finding.kind), None
            )

        return replace(finding, programs=[[*shrink(earlier, first_failing), last]])
