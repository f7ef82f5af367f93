"""Compares the kernels' outcomes. A miss is a test that Linux passes and Abel fails or skips."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from abel import qemu
from abel.report import tables
from abel.suites.execute import Outcome


class Test(NamedTuple):
    suite: str
    name: str
    absent_facility: str
    outcomes: Mapping[qemu.Kernel, Outcome]

    def passes_on(self, *kernels: qemu.Kernel) -> bool:
        return all(kernel in self.outcomes and self.outcomes[kernel].passed for kernel in kernels)


def summary(tests: Sequence[Test]) -> list[str]:
    linux = sum(test.passes_on("linux") for test in tests)
    abel = sum(test.passes_on("abel") for test in tests)
    both = sum(test.passes_on("abel", "linux") for test in tests)
    share = f"{both / linux:.1%}" if linux else "-"
    return [*(f"{number:,}" for number in (len(tests), linux, abel, both)), share]


def publish(tests: Sequence[Test], directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    tables.write_csv(
        directory / "results.csv",
        ["suite", "test", "absent_facility", "kernel", "verdict", "cause"],
        (
            [test.suite, test.name, test.absent_facility, kernel, *outcome]
            for test in tests
            for kernel, outcome in test.outcomes.items()
        ),
    )
    tables.write_csv(
        directory / "misses.csv",
        ["suite", "test", "absent_facility", "verdict", "cause"],
        (
            [test.suite, test.name, test.absent_facility, *test.outcomes["abel"]]
            for test in tests
            if test.passes_on("linux") and "abel" in test.outcomes and not test.passes_on("abel")
        ),
    )
    rows = []
    for suite in dict.fromkeys(test.suite for test in tests):
        whole = [test for test in tests if test.suite == suite]
        present = [test for test in whole if not test.absent_facility]
        rows += [[suite, *summary(whole)], ["  without absent facilities", *summary(present)]]
    tables.show("Tests passed", [""], ["tests", "Linux", "Abel", "both", "both / Linux"], rows)
    print(f"Every outcome, and every miss with its cause, is in {directory}")
