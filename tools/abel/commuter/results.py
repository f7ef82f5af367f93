"""The verdicts of a run, their scores, and their conflicts sorted into classes."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice

from abel import qemu
from abel.commuter import guest, provenance
from abel.commuter.guest import Setting, Verdict
from abel.commuter.suites import Cell, Suite
from abel.mtrace.conflicts import RULES, Conflict
from abel.mtrace.naming import UNTYPED_MEMORY
from abel.report.progress import showing_progress

_SUBSCRIPT_OR_CORE = re.compile(r"(?<=\[)\d+(?=\])| of core \d+")


@dataclass(frozen=True)
class Row:
    """One pair of calls on one kernel."""

    cell: Cell
    verdicts: list[Verdict]


@dataclass(frozen=True)
class Score:
    tests: int
    conflict_free: dict[str, int]  # by set of rules
    wrong: int
    unfinished: int
    undecided: int  # paths, which have no test
    different_objects: int  # tests whose two calls name different objects
    conflicts_between_objects: dict[str, int]  # among those, by set of rules

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Score":
        verdicts = verdicts_in(rows)
        apart = verdicts_in(between_objects(rows))
        return cls(
            len(verdicts),
            {rules: sum(each.is_conflict_free(rules) for each in verdicts) for rules in RULES},
            sum(bool(each.wrong) for each in verdicts),
            sum(bool(each.unfinished) for each in verdicts),
            sum(len(row.cell.undecided) for row in rows),
            len(apart),
            {rules: sum(bool(each.conflicts.get(rules)) for each in apart) for rules in RULES},
        )

    def percentage(self, rules: str) -> str:
        return percentage(self.conflict_free[rules], self.tests)


def percentage(part: int, whole: int) -> str:
    """Rounded down, so that only a perfect score shows as one."""
    return f"{part * 10000 // max(whole, 1) / 100:.2f}%"


@dataclass
class KernelResults:
    rows: list[Row] = field(default_factory=list)
    crashes: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)  # of host time, by suite
    build: str = ""

    def of(self, *suites: Suite) -> list[Row]:
        return [row for row in self.rows if row.cell.suite in suites]


@dataclass(frozen=True)
class Results:
    cells: Sequence[Cell]
    kernels: dict[qemu.Kernel, KernelResults]
    setting: Setting
    machine: str = ""

    def suites(self) -> list[Suite]:
        return list(dict.fromkeys(cell.suite for cell in self.cells))

    def is_sound(self) -> bool:
        """Whether every path has its tests, and each test finished with the model's results."""
        scores = [Score.of(each.rows) for each in self.kernels.values()]
        crashed = any(each.crashes for each in self.kernels.values())
        return not crashed and not any(s.wrong or s.unfinished or s.undecided for s in scores)


def verdicts_in(rows: Iterable[Row]) -> list[Verdict]:
    return [verdict for row in rows for verdict in row.verdicts]


def between_objects(rows: Iterable[Row]) -> list[Row]:
    """With only the tests whose two calls name different objects."""
    return [
        Row(row.cell, [each for each in row.verdicts if each.test.names_different_objects])
        for row in rows
    ]


def measure(
    cells: Sequence[Cell], kernels: Sequence[qemu.Kernel], setting: Setting = guest.STANDARD
) -> Results:
    empty = {kernel: KernelResults(build=provenance.build(kernel)) for kernel in kernels}
    results = Results(cells, empty, setting, provenance.machine(setting))
    with showing_progress(len(kernels) * sum(len(cell.tests) for cell in cells)) as progress:
        for kernel, found in results.kernels.items():
            for suite, group in groupby(cells, lambda cell: cell.suite):
                its_cells = list(group)
                tests = [test for cell in its_cells for test in cell.tests]
                progress.stage(f"{qemu.KERNEL_NAMES[kernel]}: {suite.name}, {len(tests):,} tests")
                start = time.monotonic()
                run = guest.run(kernel, tests, progress.advance, setting)
                found.seconds[suite.name] = time.monotonic() - start
                found.crashes += run.crashes
                verdicts = iter(run.verdicts)
                found.rows += [Row(c, list(islice(verdicts, len(c.tests)))) for c in its_cells]
    return results


@dataclass
class ConflictClass:
    """The tests that conflict on one variable or field. A test can be in several classes."""

    verdicts: list[Verdict] = field(default_factory=list)
    alone: int = 0  # how many of them are in no other class
    accesses: Counter[str] = field(default_factory=Counter)

    def pairs(self) -> Counter[str]:
        return Counter(",".join(verdict.test.pair) for verdict in self.verdicts)

    def example(self) -> str:
        return min((each.test for each in self.verdicts), key=lambda test: len(test.script)).name


def class_name(conflict: Conflict) -> str:
    name = _SUBSCRIPT_OR_CORE.sub("", conflict.data)
    if name == UNTYPED_MEMORY:
        writer = conflict.first if conflict.first.write else conflict.second
        name += f" written by {writer.function}"
    return name + " (false sharing)" * conflict.false_sharing


def classes(rows: Sequence[Row], rules: str) -> dict[str, ConflictClass]:
    """Largest first."""
    found: defaultdict[str, ConflictClass] = defaultdict(ConflictClass)
    for verdict in verdicts_in(rows):
        conflicts = verdict.conflicts.get(rules, ())
        for conflict in conflicts:
            found[class_name(conflict)].accesses[f"{conflict.first}; {conflict.second}"] += 1
        names = dict.fromkeys(map(class_name, conflicts))
        for name in names:
            found[name].verdicts.append(verdict)
            found[name].alone += len(names) == 1
    return dict(sorted(found.items(), key=lambda item: -len(item[1].verdicts)))
