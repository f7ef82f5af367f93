"""Turns the analyzer's paths into a few short conditions that a person can read.

Each commuting path is a conjunction. It is widened by dropping every part that it can lose without
meeting a path that does not commute, and then the conjunctions that the others cover are dropped.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from abel.commuter.analyzer import Case, analyze
from abel.commuter.mistakes import blaming
from abel.commuter.model import Model
from abel.commuter.symbolic.paths import Path, explore
from abel.commuter.symbolic.solver import Solver, UndecidedError
from abel.commuter.symbolic.terms import Condition, Term, all_of, any_of, negation

Conjunction = list[Term]


@dataclass(frozen=True)
class Conditions:
    alternatives: list[Conjunction]  # the calls commute if any of these holds
    paths: int
    undecided: list[UndecidedError]

    def formula(self) -> Condition:
        return any_of(map(all_of, self.alternatives))  # type: ignore[no-any-return]


def conditions(model: type[Model], names: Sequence[str]) -> Conditions:
    good: list[Path] = []
    bad: list[Path] = []
    undecided = []
    for case in analyze(model, names):
        for path in _reachable(case) if isinstance(case, Case) else [case]:
            if isinstance(path, UndecidedError):
                undecided.append(path)
            else:
                (good if isinstance(case, Case) and case.final else bad).append(path)
    # What was left undecided may not commute, so nothing can be widened into it.
    alternatives = [_parts(path.branches) for path in good]
    if not undecided:
        with suppress(UndecidedError):
            alternatives = _simplified(alternatives, good, bad)
    return Conditions(sorted(alternatives, key=len), len(good) + len(bad), undecided)


def _reachable(case: Case) -> Iterator[Path | UndecidedError]:
    def check() -> Path:
        with blaming(type(case.initial)):
            case.initial.copy().invariant()
        return Path.current

    return explore(check, case.path)


def _parts(terms: Sequence[Term]) -> Conjunction:
    nested = (_parts(term.args) if term.op == "and" else [term] for term in terms)
    return list({part.id: part for parts in nested for part in parts}.values())


def _any_of(paths: Sequence[Path]) -> Solver:
    solver = Solver()
    solver.add(any_of(all_of(path.branches + path.assumptions) for path in paths))
    return solver


def _simplified(exact: list[Conjunction], good: list[Path], bad: list[Path]) -> list[Conjunction]:
    commuting, conflicting = _any_of(good), _any_of(bad)
    found: list[Conjunction] = []
    for parts in sorted(exact, key=len):
        if commuting.allows(*parts, *(negation(all_of(other)) for other in found)):
            found.append(_widened(parts, conflicting))
    for parts in sorted(found, key=len, reverse=True):
        others = [other for other in found if other is not parts]
        if not commuting.allows(*parts, *(negation(all_of(other)) for other in others)):
            found = others
    return found


def _widened(parts: Conjunction, conflicting: Solver) -> Conjunction:
    for part in sorted(parts, key=lambda term: len(str(term)), reverse=True):
        rest = [other for other in parts if other is not part]
        if not conflicting.allows(*rest):
            parts = rest
    return parts
