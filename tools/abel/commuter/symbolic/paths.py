"""Runs a function once for each feasible path through it.

The search is depth first, by replay: each run follows the recorded trail of the one before, up to
the last branch with a side untried. The solver holds one scope for each such branch, so it is
asked only about what lies beyond the trail.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar

from abel.commuter.symbolic.solver import Solver, UndecidedError
from abel.commuter.symbolic.terms import Condition, Term, negation, require

T = TypeVar("T")

LONGEST_TRAIL = 1000


class Infeasible(BaseException):
    """The path broke an assumption. Not an Exception, so that no model catches it."""


@dataclass(slots=True)
class _Step:
    atom: Term
    value: bool
    other_side_untried: bool


class Path:
    """What one run has learnt. A path that continues `parent` starts with all that it knew."""

    current: "Path"

    def __init__(self, solver: Solver, trail: list[_Step], parent: "Path | None") -> None:
        self.solver = solver
        self._trail, self._position = trail, 0
        self._known: dict[int, bool] = dict(parent._known) if parent else {}
        self.branches: list[Term] = list(parent.branches) if parent else []
        self.assumptions: list[Term] = list(parent.assumptions) if parent else []
        # By container: the distinct keys that were looked up in it.
        self.keys: dict[object, tuple[Any, ...]] = dict(parent.keys) if parent else {}
        # The entries that each call has looked up: its number, the container and the key.
        self.lookups: set[tuple[int, Any, object]] = set(parent.lookups) if parent else set()
        # The call that is running, from 1, and the names given to choices so far.
        self.call_number = 0
        self.choices: set[str] = set(parent.choices) if parent else set()
        # Conditions that deserve a test either way, though nothing branches on them.
        self.distinctions: list[Condition] = []

    def enter(self) -> None:
        Path.current, Term.decide = self, self.decide

    def decide(self, condition: Condition) -> bool:
        """Branches: this run takes one side, and a later run the other, if that is possible."""
        return self._settle(condition, self.branches, fork=True)

    def prefer(self, condition: Condition) -> bool:
        """Takes the true side if that is possible, and never comes back for the other."""
        return self._settle(condition, self.assumptions, fork=False)

    def assume(self, condition: Condition) -> None:
        if not self.prefer(condition):
            raise Infeasible

    def least(self, number: Any, start: int = 0) -> int:
        """Fixes a number at the lowest value from `start` that it can have."""
        if not isinstance(number, Term):
            return int(number)
        return next(value for value in count(start) if self.prefer(number == value))

    def _settle(self, condition: Condition, record: list[Term], fork: bool) -> bool:
        if type(condition) is bool:
            return condition
        wanted = condition.op != "not"
        atom = condition if wanted else condition.args[0]
        value = self._known.get(atom.id)
        if value is None:
            if self._position == len(self._trail):
                self._extend(atom, wanted, fork)
            step = self._trail[self._position]
            if step.atom is not atom:
                raise RuntimeError("two runs went different ways: use choose() for what may vary")
            self._position += 1
            value = self._known[atom.id] = step.value
            record.append(atom if value else negation(atom))
        return value == wanted

    def _extend(self, atom: Term, wanted: bool, fork: bool) -> None:
        require(bool, atom)
        if len(self._trail) >= LONGEST_TRAIL:
            raise RuntimeError(f"a path took {LONGEST_TRAIL} branches: does this loop end?")
        literal = atom if wanted else negation(atom)
        if not self.solver.allows(literal):
            self._trail.append(_Step(atom, not wanted, False))
            return
        both = fork and self.solver.allows(negation(literal))
        if both:
            self.solver.push()
        self.solver.add(literal)
        self._trail.append(_Step(atom, wanted, both))


def explore(function: Callable[[], T], parent: Path | None = None) -> Iterator[T | UndecidedError]:
    """Yields what `function` returns on each path, or the reason why the path was not finished.

    Until the next item is asked for, `Path.current` is that path, and can be explored further.
    """
    solver = parent.solver if parent else Solver()
    trail: list[_Step] = []
    solver.push()
    while True:
        Path(solver, trail, parent).enter()
        try:
            outcome: T | UndecidedError = function()
        except Infeasible:
            pass
        except UndecidedError as error:
            yield error
        else:
            yield outcome
        while trail and not trail[-1].other_side_untried:
            trail.pop()
        solver.pop()
        if not trail:
            return
        step = trail[-1]
        step.value, step.other_side_untried = not step.value, False
        solver.add(step.atom if step.value else negation(step.atom))
