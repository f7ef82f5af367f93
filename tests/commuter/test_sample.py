"""A seeded sample of the tests: both kernels follow the model, and Abel has no new conflict.

known_conflicts.txt is build/commuter/abel-conflicts.txt, from a whole run.
"""

import functools
import random
from dataclasses import replace
from pathlib import Path

import pytest

from abel.commuter import guest, results, selection, suites
from abel.commuter.report.terminal import describe
from abel.mtrace.conflicts import RULES

SEED = 1
TESTS_PER_PAIR = {"abel": 12, "linux": 1}
SETTINGS = {"abel": guest.STANDARD, "linux": guest.Setting(cpus=3)}  # Linux boots slowly on 80
EXTENDED_PAIRS = 20  # generating them all would take a minute

# Two objects may meet by chance in a hash table, or a table may happen to grow. Such a conflict
# depends on all that the guest ran before, and does not come back every time.
REPEATS = 3

KNOWN = set(Path(__file__).with_name("known_conflicts.txt").read_text().splitlines())


@pytest.fixture(scope="module")
def cells(posix_cells):
    pairs = [(suite, pair) for suite in (*suites.EXTENDED, suites.RANGES) for pair in suite.pairs()]
    chosen = sorted(random.Random(SEED).sample(pairs, EXTENDED_PAIRS), key=pairs.index)
    return [*posix_cells, *suites.cells(chosen)]


@pytest.fixture(scope="module")
def sampled(cells):
    @functools.cache
    def run(kernel):
        sample = selection.sample(cells, TESTS_PER_PAIR[kernel], SEED)
        return results.measure(sample, [kernel], SETTINGS[kernel]).kernels[kernel]

    return run


def unlisted(row, known):
    return [
        verdict
        for verdict in row.verdicts
        if any(
            f"{row.cell.suite.name} {verdict.test.name} {rules}" not in known
            for rules in filter(verdict.conflicts.get, RULES)
        )
    ]


def new_conflicts(rows, known):
    suspects = [
        replace(row.cell, tests=[verdict.test] * REPEATS)
        for row in rows
        for verdict in unlisted(row, known)
    ]
    again = results.measure(suspects, ["abel"]).kernels["abel"].rows
    return [row.verdicts[0] for row in again if len(unlisted(row, known)) == REPEATS]


@pytest.mark.slow_on_linux
def test_results_are_the_models(sampled, kernel):
    found = sampled(kernel)
    failed = [each for each in results.verdicts_in(found.rows) if each.wrong or each.unfinished]
    assert not found.crashes
    assert not failed, "\n".join(map(describe, failed[:10]))


@pytest.mark.abel
def test_no_conflict_is_new(sampled):
    new = new_conflicts(sampled("abel").rows, KNOWN)
    assert not new, f"{len(new)} new:\n" + "\n".join(map(describe, new[:10]))


@pytest.mark.abel
@pytest.mark.exhaustive
def test_a_conflict_that_is_not_listed_would_be_found(sampled):
    assert new_conflicts(sampled("abel").rows, known=set())
