"""Other projects' test suites."""

from dataclasses import replace
from functools import partial

from abel import qemu
from abel.figures.catalog import Data, Lines, block, on_each_kernel
from abel.figures.results import Results
from abel.report.markdown import ABSENT, cell, code, table
from abel.suites import execute
from abel.suites.catalog import SUITES

MOST_NAMED = 12


def _not_passed(title: str, kernel: qemu.Kernel) -> Data:
    suite = SUITES[title]()
    names = [*suite.tests]
    suite = replace(suite, files={**suite.files, **suite.files_for(names)})
    outcomes = execute.execute(kernel, suite, names, lambda: None)
    others = {name: each.verdict for name, each in sorted(outcomes.items()) if not each.passed}
    return {"tests": len(names), "not passed": others}


for _title in SUITES:
    on_each_kernel(f"suites-{_title}", partial(_not_passed, _title))


@block("suites")
def _shares(results: Results) -> Lines:
    rows = []
    for title in SUITES:
        abel, linux = results.of_both(f"suites-{title}")
        if not (abel and linux):
            rows.append([f"`{title}`", *[ABSENT] * 4, ""])
            continue
        misses = sorted({*abel["not passed"]} - {*linux["not passed"]})
        passes = float(linux["tests"]) - len([*linux["not passed"]])
        counts = map(cell, (float(linux["tests"]), passes, passes - len(misses)))
        named = code(misses[:MOST_NAMED]) + " and more" * (len(misses) > MOST_NAMED)
        rows.append([f"`{title}`", *counts, cell(1 - len(misses) / passes, ".1%"), named])
    return table(["Suite"], ["Tests", "Linux passes", "Abel passes too", "Share"], rows, "Misses")
