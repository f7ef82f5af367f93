"""The suites beyond files: what they cover, and that both kernels follow their models."""

import re
from functools import cache

import pytest

from abel.cli.commuter import NEW_CALLS, SUITE_NAMES
from abel.commuter import guest, selection, suites
from abel.commuter.report.terminal import describe
from abel.commuter.suites import SUITES
from abel.commuter.testgen.generator import generate
from abel.commuter.testgen.spellings import SPELLINGS

SEED = 1


@cache
def generated(suite, *pair):
    tests, undecided = generate(SUITES[suite].model, pair)
    assert not undecided
    return tests


def matching(suite, pair, pattern):
    return [test for test in generated(suite, *pair) if re.search(pattern, test.script, re.DOTALL)]


def covering_pairs(suite):
    """Few pairs, among which every call appears."""
    covered = set()
    for pair in suite.pairs():
        if pair[0] != pair[1] and covered.isdisjoint(pair):
            covered.update(pair)
            yield pair
    for call in suite.model.calls():
        if call not in covered:
            yield next(pair for pair in suite.pairs() if call in pair)


def test_the_command_line_knows_every_suite():
    assert tuple(SUITES) == SUITE_NAMES
    assert tuple(suite.name for suite in suites.NEW_CALLS) == NEW_CALLS


def test_over_fifty_system_calls_are_spelled():
    names = set()
    for suite in suites.NEW_CALLS:
        templates = SPELLINGS[suite.model].templates
        assert templates.keys() == suite.model.calls().keys()
        names |= {template.split(": ")[-1].split()[0] for template in templates.values()}
    assert len(names - {"memread", "memwrite", *suites.POSIX.model.calls()}) > 50


@pytest.mark.parametrize(
    ("suite", "pair", "calls", "commute"),
    [
        # Each takes the lowest descriptor of its process.
        ("events", ("eventfd", "eventfd"), "p0 call.*p0 call", False),
        ("events", ("eventfd", "eventfd"), "p0 call.*p1 call", True),
        # The order of a backlog shows.
        ("tcp", ("connect", "connect"), "listen.*(call connect [^\n]*port:0.*){2}", False),
        ("events", ("write", "write"), "call write 32.*call write 32", True),
        ("processes", ("exit_group", "exit_group"), "p0 call child0.*p0 call child1", True),
        ("processes", ("exit_group", "wait4"), r"call child0.*call wait4 \$child0", False),
    ],
)
def test_only_calls_that_commute_have_tests(suite, pair, calls, commute):
    assert bool(matching(suite, pair, calls)) == commute


@pytest.mark.parametrize(
    ("suite", "pair", "script", "differ"),
    [
        ("events", ("write", "write"), "call write 32.*call write 32", False),
        ("events", ("write", "write"), "call write 32.*call write 33", True),
        ("duplicates", ("getfd", "close"), "p0 do dup2 32.*p1 do dup2 32", False),
        ("duplicates", ("getfd", "close"), "p0 do dup2 32.*p1 do dup2 33", True),
        ("processes", ("fork", "fork"), "p0 call.*p0 call", False),
        ("processes", ("fork", "fork"), "p0 call.*p1 call", True),
        ("posix", ("unlink", "close"), 'name "n0" 0.*descriptor 3 0', False),
        ("posix", ("unlink", "close"), 'name "n0" 1.*descriptor 3 0', True),
    ],
)
def test_a_test_knows_whether_its_objects_differ(suite, pair, script, differ):
    assert {test.names_different_objects for test in matching(suite, pair, script)} == {differ}


@pytest.mark.parametrize(
    "kernel_name",
    [
        pytest.param("abel", marks=pytest.mark.abel),
        pytest.param("linux", marks=[pytest.mark.linux, pytest.mark.exhaustive]),
    ],
)
def test_results_are_the_models(kernel_name):
    pairs = [(suite, pair) for suite in suites.NEW_CALLS for pair in covering_pairs(suite)]
    tests = [test for cell in selection.sample(suites.cells(pairs), 1, SEED) for test in cell.tests]
    assert len(tests) == len(pairs)
    run = guest.run(kernel_name, tests, setting=guest.Setting(cpus=3))
    failed = [each for each in run.verdicts if each.wrong or each.unfinished]
    assert not run.crashes
    assert not failed, "\n".join(map(describe, failed[:10]))
