"""The results for a terminal: what went wrong, the classes of conflict, then the scores."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from textwrap import indent

from rich import box
from rich.console import Console
from rich.table import Table

from abel.commuter.guest import Verdict
from abel.commuter.results import (
    KernelResults,
    Results,
    Row,
    Score,
    between_objects,
    classes,
    verdicts_in,
)
from abel.commuter.suites import NEW_CALLS
from abel.mtrace.conflicts import RULES
from abel.qemu import KERNEL_NAMES

MOST_CLASSES = 8
MOST_FAILURES = 5
TABLE_WIDTH = 120


def show(results: Results, verbose: bool) -> None:
    for cell in results.cells:
        for reason in cell.undecided:
            print(f"Undecided, in {cell.suite.name} {','.join(cell.pair)}: {reason}")
    for kernel, found in results.kernels.items():
        _show_tests(KERNEL_NAMES[kernel], found, verbose)
        name, most = KERNEL_NAMES[kernel], None if verbose else MOST_CLASSES
        _show_classes(f"{name}'s conflicts", found.rows, most)
        _show_classes(
            f"{name}'s conflicts between different objects", between_objects(found.rows), most
        )
    Console(width=TABLE_WIDTH, highlight=False).print(_scores(results))


def describe(verdict: Verdict) -> str:
    paper, strict = (verdict.conflicts.get(rules, ()) for rules in RULES)
    notes = [
        *([f"unfinished: {verdict.unfinished}"] if verdict.unfinished else []),
        *([f"wrong: {verdict.wrong}"] if verdict.wrong else []),
        *(f"paper: {conflict}" for conflict in paper),
        *(f"strict: {conflict}" for conflict in strict if conflict not in paper),
    ]
    title = verdict.test.name + ", on different objects" * verdict.test.names_different_objects
    return f"{title}\n" + indent("\n".join([*verdict.test.listing(), *notes]), "    ")


def _show_tests(kernel: str, found: KernelResults, verbose: bool) -> None:
    for crash in dict.fromkeys(found.crashes):
        print(f"{kernel} crashed: {crash}\n")
    missed = [each for each in verdicts_in(found.rows) if not each.is_conflict_free("strict")]
    failed = [each for each in missed if each.wrong or each.unfinished]
    for verdict in missed if verbose else failed[:MOST_FAILURES]:
        print(f"{kernel}, {describe(verdict)}\n")


def _show_classes(title: str, rows: Sequence[Row], most: int | None) -> None:
    strict, paper = classes(rows, "strict"), classes(rows, "paper")
    if strict:
        print(f"{title} under strict rules, largest class first:\n")
    for name, each in islice(strict.items(), most):
        lenient = len(paper[name].verdicts) if name in paper else 0
        print(f"{len(each.verdicts):6,}  {name}")
        lines = [
            f"{each.alone:,} with no other conflict; {lenient:,} under the paper's rules too",
            f"in {_commonest(each.pairs(), 4)}",
            *(accesses for accesses, _ in each.accesses.most_common(2)),
            f"for example {each.example()}",
        ]
        print(indent("\n".join(lines), " " * 8), end="\n\n")
    if most and len(strict) > most:
        print(f"The report and --verbose show all {len(strict)} classes.\n")


def _commonest(counts: Counter[str], most: int) -> str:
    shown = "; ".join(f"{name} {count:,}" for name, count in counts.most_common(most))
    return shown + (f"; and {len(counts) - most} more" if len(counts) > most else "")


def _scores(results: Results) -> Table:
    table = Table(
        "suite",
        "kernel",
        title="Conflict-free tests",
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for heading in (
        "tests",
        *RULES,
        "conflicts between objects",
        "wrong",
        "unfinished",
        "undecided",
    ):
        table.add_column(heading, justify="right")
    groups = {suite.name: [suite] for suite in results.suites()}
    if all(suite.name in groups for suite in NEW_CALLS):
        groups["the new calls"] = list(NEW_CALLS)
    for name, suites in groups.items():
        for kernel, found in results.kernels.items():
            score = Score.of(found.of(*suites))
            table.add_row(
                name,
                KERNEL_NAMES[kernel],
                f"{score.tests:,}",
                *(f"{score.conflict_free[r]:,} {score.percentage(r):>7}" for r in RULES),
                " / ".join(f"{score.conflicts_between_objects[r]:,}" for r in RULES),
                *(f"{count:,}" for count in (score.wrong, score.unfinished, score.undecided)),
            )
    return table
