"""The tests cover every pair, keep the hard cases, and come out the same every time."""

import os
import subprocess
import sys

import pytest

from abel.base.errors import AbelError
from abel.commuter import selection, suites
from abel.commuter.models.posix import Posix
from abel.commuter.symbolic import solver
from abel.commuter.testgen.generator import generate

TESTS_IN_THE_PAPER = 13_664


def scripts_for(cells, *pair):
    return {test.script for cell in cells if cell.pair == pair for test in cell.tests}


def test_every_pair_has_tests_and_there_are_more_than_in_the_paper(posix_cells):
    assert len(posix_cells) == 171
    assert all(cell.tests and not cell.undecided for cell in posix_cells)
    tests = [test for cell in posix_cells for test in cell.tests]
    assert len({test.script for test in tests}) == len(tests) >= TESTS_IN_THE_PAPER
    assert len({test.name for test in tests}) == len(tests)


@pytest.mark.parametrize(
    ("state", "call", "arguments"),
    [
        ("descriptor 3 0 1", "lseek", "3 0 SEEK_SET"),
        ("descriptor 3 0 0", "pwrite", "3 page=1 4096 0"),
        ("anonymous @0 PROT_READ|PROT_WRITE 1", "munmap", "@0 4096"),
    ],
)
def test_idempotent_updates_stay_in(posix_cells, state, call, arguments):
    twice = f"p0 {state}\n" + f"p0 call {call} {arguments}\n" * 2
    assert any(twice in script for script in scripts_for(posix_cells, call, call))


def test_calls_that_do_not_commute_have_no_test(posix_cells):
    # The first of two unlinks of one name succeeds, unless there is no such name.
    twice = 'p0 call unlink "n0"\np0 call unlink "n0"'
    assert [s for s in scripts_for(posix_cells, "unlink", "unlink") if twice in s] == [twice]


def test_a_pair_comes_out_the_same_alone_in_another_process(posix_cells):
    program = (
        "from abel.commuter.testgen.generator import *; from abel.commuter.models.posix import *\n"
        "print(generate(Posix, ('read', 'write'))[0])"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert output == f"{next(c.tests for c in posix_cells if c.pair == ('read', 'write'))}\n"


def test_tests_come_from_the_cache_the_second_time(posix_cells, monkeypatch):
    monkeypatch.delattr(suites, "generate")
    assert selection.generate(suite_names=["posix"]) == posix_cells


def test_paths_that_the_solver_cannot_finish_are_kept(monkeypatch):
    monkeypatch.setattr(solver, "EFFORT", 200)
    _, undecided = generate(Posix, ("read", "write"))
    assert undecided
    assert all(reason.startswith("the solver gave up on") for reason in undecided)


def test_a_selection_is_a_pair_in_either_order_or_a_name():
    [cell] = selection.generate(["stat,link"], ["posix"])
    assert cell.pair == ("link", "stat")
    [one] = selection.generate([cell.tests[3].name], ["posix"])
    assert one.tests == [cell.tests[3]]


@pytest.mark.parametrize("word", ["open,fork", "open,link,stat", "", "link-stat-00000000"])
def test_a_selection_of_nothing_is_refused(word):
    with pytest.raises(AbelError, match="no test"):
        selection.generate([word], ["posix"])
