"""The search for programs that do one thing on Abel and another on Linux."""

import errno
import re
import signal
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from abel import qemu
from abel.fuzz import outcomes
from abel.fuzz.crashes import BOOT_SECONDS, SECONDS_PER_PROGRAM, Finding, understood
from abel.fuzz.encoding import calls_in, encode
from abel.fuzz.generator import Generator, Lines
from abel.fuzz.outcomes import Outcome, Position, Run, describe
from abel.guest import disks

MOST_SHRUNK = 40
# The others have no file to put on a disk, and have timers that could not wait for one.
SUBJECTS_ON_DISK = ("files", "contents", "memory", "failed_exec", "acls")
_DISK_SIZE = 1 << 30

# Linux's root may be a ramfs, which lacks what programs expect of a file system. Debian turns on
# some limits on links that Linux leaves off.
_SCRIPT = (
    "for limit in /proc/sys/fs/protected_*; do [ -e $limit ] && echo 0 >$limit; done; "
    "ifconfig lo up; mount -t tmpfs tmpfs /tmp && cd $1 && cp /bin/fuzz-run . && "
    "exec ./fuzz-run $0 /root/programs"
)

# The argument that says which of its many jobs a call is to do.
_REQUESTS = {
    **dict.fromkeys(["prctl", "arch_prctl"], 1),
    **dict.fromkeys(["fcntl", "ioctl", "futex", "epoll_ctl", "shmctl", "msgctl"], 2),
    **dict.fromkeys(["getsockopt", "setsockopt", "madvise", "semctl"], 3),
}

# The argument that names the descriptor to which a call writes, or from which it lends pages.
_WRITTEN = {
    **dict.fromkeys(["write", "writev", "pwrite64", "pwritev", "pwritev2"], 1),
    **{"sendfile": 1, "splice": 3, "copy_file_range": 3, "sendmsg": 1, "sendmmsg": 1},
}
_LENT = {"sendfile": 2, "splice": 1}
_LONG_WITH_FILES = re.compile(r" \d{4} .*SCM_RIGHTS")


def _operands(call: str, places: Mapping[str, int]) -> list[str]:
    words = re.sub(r"\{[^{}]*\}", "{}", call).split()
    return [words[places[words[0]]]] if words[0] in places else []


def _differ_freely(call: str, ours: Outcome, theirs: Outcome) -> bool:
    """For the known differences that show only in the outcomes."""
    if call.startswith("close "):
        return theirs == replace(ours, signals=ours.signals | 1 << signal.SIGIO - 1)
    if call.startswith("mmap ") and re.search(r"\$(a_pidfd|process_file)", call):
        return ours.failed and theirs.failed
    # On Linux's loopback, a connection that has been closed keeps its port for a while.
    if call.startswith("listen $inet") and not ours.failed:
        return theirs.result == -errno.EADDRINUSE
    # A stream may come to a bad address sooner or later, and take the good bytes before it.
    streams = [name for name in _operands(call, _WRITTEN) if not name.startswith("$file")]
    if streams and "UNMAPPED" in call and ours.result > 0:
        return theirs.discarding or theirs.result > 0
    return theirs.discarding and ours.discarding


@dataclass(frozen=True)
class Comparison:
    lines: Lines
    abel: Run
    linux: Run

    def call_at(self, position: Position) -> str:
        return calls_in(self.lines[position[0]])[position[1]]

    def _ending_line(self, position: Position) -> int:
        runs = (run for run in (self.abel, self.linux) if position in run)
        return position[0] + min(run[position].delay for run in runs)

    def compared(self) -> Iterator[Position]:
        """The calls in the order in which they ended, until the two kernels' states may differ.

        A call that Abel refuses as lacking is no difference, whatever Linux did.
        """
        lent: set[str] = set()  # files whose pages Linux may have passed on by reference
        corked: set[str] = set()  # Linux sends what these hold to wherever they next connect
        for position in sorted({*self.abel, *self.linux}, key=lambda p: (self._ending_line(p), p)):
            ours, theirs = self.abel.get(position), self.linux.get(position)
            call = self.call_at(position)
            if ours and theirs and ours != theirs and _differ_freely(call, ours, theirs):
                return
            if not (ours and ours.lacking):
                yield position
            if ours != theirs and not (ours and theirs and ours.failed and theirs.failed):
                return
            if any(outcome and outcome.discarding for outcome in (ours, theirs)):
                return
            if "MSG_MORE" in call or "IPPROTO_UDP" in call:
                corked.update(re.findall(r"^\w+ (\$udp\d)", call))
            if corked & set(_operands(call, {"connect": 1})):
                return
            if ours and ours.result > 0:
                if lent & set(_operands(call, _WRITTEN)) or _LONG_WITH_FILES.search(call):
                    return
                lent.update(name for name in _operands(call, _LENT) if name.startswith("$file"))

    def finding_at(self, position: Position) -> Finding:
        call = self.call_at(position)
        ours, theirs = self.abel.get(position), self.linux.get(position)
        here, there = describe(call, ours), describe(call, theirs)
        what = f"{here} on Abel, {there} on Linux" if here != there else "different output"
        name, *arguments = call.split()
        if name in _REQUESTS:
            name += "".join(f" {word}" for word in arguments[_REQUESTS[name] - 1 :][:1])
        words = outcomes.contrast(ours, theirs) if ours and theirs else []
        return Finding(
            f"{name}: " + re.sub(r"(?<!signal )\b\d\w*", "N", what),
            "\n".join([f"{name}: {what}", *words[:4]]),
            [self.lines[: self._ending_line(position) + 1]],
        )

    def findings(self) -> list[Finding]:
        return [
            self.finding_at(position)
            for position in self.compared()
            if self.abel.get(position) != self.linux.get(position)
        ]


def _run(machine: qemu.Machine, programs: Sequence[Lines], option: str, on_disk: bool) -> list[Run]:
    """Time is the count of instructions, so only a disk lets the host's load show."""
    timeout = 2 * (BOOT_SECONDS + SECONDS_PER_PROGRAM * len(programs))
    with tempfile.TemporaryDirectory() as folder:
        if on_disk:
            disks.create(Path(folder, "disk"), _DISK_SIZE)
            machine = replace(machine, disks=[disks.Disk(Path(folder, "disk"))])
        result = qemu.run(
            replace(machine, icount=True, icount_shift=2, timeout=timeout),
            ["sh", "-c", _SCRIPT, option, disks.MOUNT_POINT if on_disk else "/tmp"],
            {"programs": encode(programs)},
        ).check()
    runs = [outcomes.parse(row) for row in understood(result).stdout.decode().splitlines()]
    return [outcomes.without_slowness(run) for run in runs] if on_disk else runs


def compare(
    machine: qemu.Machine,
    programs: Sequence[Lines],
    *,
    with_output: bool = False,
    on_disk: bool = False,
) -> list[Comparison]:
    option = "--show" if with_output else "--compare"
    with ThreadPoolExecutor() as pool:
        abel, linux = pool.map(
            lambda kernel: _run(replace(machine, kernel=kernel), programs, option, on_disk),
            qemu.KERNELS,
        )
    return [Comparison(*each) for each in zip(programs, abel, linux, strict=True)]


def show(machine: qemu.Machine, programs: Sequence[Lines], *, on_disk: bool = False) -> bool:
    """Prints each call with its results, and says whether any differ."""
    comparisons = compare(machine, programs, with_output=True, on_disk=on_disk)
    print(f"  {'Abel':19} Linux")
    for each in comparisons:
        for number, line in enumerate(each.lines):
            for index, call in enumerate(calls_in(line)):
                ours, theirs = each.abel.get((number, index)), each.linux.get((number, index))
                mark = " " if ours == theirs else "!"
                text = f"  ; {call}" if index else line.split(" ; ")[0]
                print(f"{mark} {describe(call, ours):19} {describe(call, theirs):19} {text}")
                for word in outcomes.contrast(ours, theirs) if ours and theirs else []:
                    print(f"    {word}")
        print()
    return any(each.findings() for each in comparisons)


def _without(lines: Lines, numbers: Iterable[int]) -> Lines:
    gone = set(numbers)
    return [line for number, line in enumerate(lines) if number not in gone]


def _needed_by_last(lines: Lines, shared: str) -> Lines:
    """Keeps the lines that lead to the last through the words that match a pattern."""
    kept = [lines[-1]]
    wanted = set(re.findall(shared, lines[-1]))
    for line in reversed(lines[:-1]):
        if wanted & (words := set(re.findall(shared, line))):
            kept.insert(0, line)
            wanted |= words
    return kept


def _guesses(lines: Lines) -> list[Lines]:
    """Parts of a program that are often enough for its last line to differ."""
    last = set(re.findall(r"\$\w+", lines[-1]))
    makers = [line for line in lines[:-1] if last & set(line.partition("->")[2].split())]
    return [
        lines[-1:],
        [*makers, lines[-1]],
        _needed_by_last(lines, r"\$\w+"),
        _needed_by_last(lines, r'\$\w+|(?<=["/])\w+(?=["/])|ARENA'),
        lines,
    ]


def _length(finding: Finding) -> int:
    return len(finding.programs[0])


class Search:
    def __init__(
        self,
        machine: qemu.Machine,
        seed: int,
        subjects: Sequence[str] = (),
        *,
        on_disk: bool = False,
    ) -> None:
        self._compare = partial(compare, machine, on_disk=on_disk)
        subjects = subjects or (SUBJECTS_ON_DISK if on_disk else ())
        self._generator = Generator(seed, subjects, portable=True)
        self.calls = 0
        self._kinds: set[str] = set()

    def step(self, count: int) -> list[Finding]:
        """Gives the shortest finding of each new kind."""
        programs = [self._generator.fresh(with_final_lines=True).lines for _ in range(count)]
        comparisons = self._compare(programs)
        self.calls += sum(len(list(each.compared())) for each in comparisons)
        found = [finding for each in comparisons for finding in each.findings()]
        shortest = {each.kind: each for each in sorted(found, key=_length, reverse=True)}
        new = [shortest[kind] for kind in sorted(shortest) if kind not in self._kinds]
        self._kinds.update(shortest)
        return new

    def _recurring(
        self,
        findings: Sequence[Finding],
        candidates: Callable[[Finding], Sequence[Lines]],
        *,
        with_output: bool = False,
    ) -> dict[str, list[Finding | None]]:
        """For each kind, what became of each of its candidates. It takes one boot."""
        tries = [(each.kind, lines) for each in findings for lines in candidates(each)]
        results: dict[str, list[Finding | None]] = {each.kind: [] for each in findings}
        programs = [lines for _, lines in tries]
        comparisons = self._compare(programs, with_output=with_output) if tries else []
        for (kind, _), each in zip(tries, comparisons, strict=True):
            results[kind].append(next((f for f in each.findings() if f.kind == kind), None))
        return results

    def shrunk(self, findings: Sequence[Finding]) -> list[Finding]:
        """Shrinks them side by side, in three boots."""
        findings, rest = findings[:MOST_SHRUNK], findings[MOST_SHRUNK:]

        def best(results: dict[str, list[Finding | None]]) -> list[Finding]:
            return [min([*filter(None, results[f.kind]), f], key=_length) for f in findings]

        def without_each(finding: Finding) -> list[Lines]:
            return [_without(finding.programs[0], [n]) for n in range(_length(finding) - 1)]

        def without_many(finding: Finding) -> list[Lines]:
            spare = [n for n, found in enumerate(singly[finding.kind]) if found]
            parts = [spare, spare[1:], spare[:-1], spare[::2], spare[1::2], spare[:1]]
            return [
                _without(finding.programs[0], part) for part in dict.fromkeys(map(tuple, parts))
            ]

        findings = best(self._recurring(findings, lambda each: _guesses(each.programs[0])))
        singly = self._recurring(findings, without_each)
        return [*best(self._recurring(findings, without_many, with_output=True)), *rest]
