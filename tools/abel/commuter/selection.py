"""Picks tests by the words of a command line, or at random."""

import random
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from abel.base.errors import AbelError
from abel.commuter import suites
from abel.commuter.suites import SUITES, Cell, Suite
from abel.commuter.testgen.generator import Pair
from abel.report.progress import showing_progress

_TEST_NAME = re.compile(r"(\w+)-(\w+)-[0-9a-f]{8}")


def generate(words: Sequence[str] = (), suite_names: Collection[str] | None = None) -> list[Cell]:
    """Each word is a call, a pair such as "open,link", or the name of a test."""
    chosen = [suite for name, suite in SUITES.items() if not suite_names or name in suite_names]
    everything = [(suite, pair) for suite in chosen for pair in suite.pairs()]
    for word in words:
        if not any(_names_pair(word, pair) for _, pair in everything):
            raise AbelError(f"no test is for {word}. The calls are {', '.join(_calls(chosen))}")
    wanted = [
        (suite, pair)
        for suite, pair in everything
        if not words or any(_names_pair(word, pair) for word in words)
    ]
    with showing_progress(len(wanted)) as progress:
        progress.stage(f"generating the tests for {len(wanted)} pair{'s' * (len(wanted) > 1)}")
        cells = suites.cells(wanted, progress.advance)
    return _narrowed(cells, words) if words else cells


def sample(cells: Sequence[Cell], per_pair: int, seed: int) -> list[Cell]:
    """A change to one pair's tests leaves the other pairs' samples as they were."""

    def pick(cell: Cell) -> Cell:
        chance = random.Random(f"{seed} {cell.suite.name} {cell.pair}")
        return replace(cell, tests=chance.sample(cell.tests, min(per_pair, len(cell.tests))))

    return [pick(cell) for cell in cells]


def _calls(chosen: Sequence[Suite]) -> list[str]:
    return list(dict.fromkeys(call for suite in chosen for call in suite.model.calls()))


def _names_pair(word: str, pair: Pair) -> bool:
    test = _TEST_NAME.fullmatch(word)
    return word in pair or sorted(test.groups() if test else word.split(",")) == sorted(pair)


def _narrowed(cells: Sequence[Cell], words: Sequence[str]) -> list[Cell]:
    names = set(filter(_TEST_NAME.fullmatch, words))
    if missing := names - {test.name for cell in cells for test in cell.tests}:
        raise AbelError(f"there is no test called {min(missing)}")
    narrowed = []
    for cell in cells:
        if any(_names_pair(word, cell.pair) for word in words if word not in names):
            narrowed.append(cell)
        elif tests := [test for test in cell.tests if test.name in names]:
            narrowed.append(replace(cell, tests=tests, undecided=[]))
    return narrowed
