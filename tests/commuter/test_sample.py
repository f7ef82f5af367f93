"""A seeded sample of the tests: both kernels follow the model, and Abel has no new conflict.

known_conflicts.txt is build/commuter/abel-conflicts.txt, from a whole run.
"""

import random
from pathlib import Path

import pytest

from abel.commuter import results, selection, suites
from abel.commuter.report.terminal import describe
from abel.mtrace.conflicts import RULES

SEED = 1
TESTS_PER_PAIR = {"abel": 12, "linux": 2}
EXTENDED_PAIRS = 30  # generating them all would take minutes

KNOWN = set(Path(__file__).with_name("known_conflicts.txt").read_text().splitlines())


@pytest.fixture(scope="module")
def cells(posix_cells):
    pairs = [(suite, pair) for suite in suites.EXTENDED for pair in suite.pairs()]
    chosen = sorted(random.Random(SEED).sample(pairs, EXTENDED_PAIRS), key=pairs.index)
    return [*posix_cells, *suites.cells(chosen)]


@pytest.fixture(scope="module")
def found(cells, kernel):
    sample = selection.sample(cells, TESTS_PER_PAIR[kernel], SEED)
    return results.measure(sample, [kernel]).kernels[kernel]


def test_results_are_the_models(found):
    failed = [each for each in results.verdicts_in(found.rows) if each.wrong or each.unfinished]
    assert not found.crashes
    assert not failed, "\n".join(map(describe, failed[:10]))


def test_only_linux_has_conflicts_that_are_not_listed(found, kernel):
    new = [
        verdict
        for row in found.rows
        for verdict in row.verdicts
        if any(
            f"{row.cell.suite.name} {verdict.test.name} {rules}" not in KNOWN
            for rules in filter(verdict.conflicts.get, RULES)
        )
    ]
    if kernel == "linux":
        assert new, "this check can no longer see a conflict"
    else:
        assert not new, f"{len(new)} new:\n" + "\n".join(map(describe, new[:10]))
