"""Z3, asked only whether something is possible.

Nothing reads one of Z3's models, so what we derive does not depend on its version or its luck.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import z3

from abel.commuter.symbolic.terms import Condition, Term, sort_of

# For one question, in Z3's own units of work rather than seconds, so that it too is repeatable.
EFFORT = 20_000_000

_OPERATORS: dict[str, Callable[..., Any]] = {
    "not": z3.Not,
    "and": z3.And,
    "or": z3.Or,
    "if": z3.If,
    "==": operator.eq,
    "<": operator.lt,
    "+": operator.add,
    "*": operator.mul,
    "//": operator.truediv,
    "%": operator.mod,
}


class UndecidedError(Exception):
    """The solver gave up."""


@cache
def _sort(sort: type) -> Any:
    if sort is bool:
        return z3.BoolSort()
    return z3.IntSort() if sort is int else z3.DeclareSort(sort.__name__)


@cache
def _function(name: str, *signature: type) -> Any:
    return z3.Function(name, *map(_sort, signature))


_translated: dict[int, Any] = {}


def _translate(term: Term | int) -> Any:
    if not isinstance(term, Term):
        return z3.BoolVal(term) if isinstance(term, bool) else z3.IntVal(term)
    if term.id not in _translated:
        if term.is_variable:
            build = _function(term.op, *map(sort_of, term.args), term.sort)
        else:
            build = _OPERATORS[term.op]
        _translated[term.id] = build(*map(_translate, term.args))
    return _translated[term.id]


class Solver:
    """A stack of facts. It calls Z3's C interface, as the wrappers cost more than the solving."""

    def __init__(self) -> None:
        self._solver = z3.SimpleSolver()
        self._solver.set(rlimit=EFFORT)
        self._handle = (self._solver.ctx.ref(), self._solver.solver)

    def push(self) -> None:
        z3.Z3_solver_push(*self._handle)

    def pop(self, scopes: int = 1) -> None:
        z3.Z3_solver_pop(*self._handle, scopes)

    def add(self, fact: Condition) -> None:
        z3.Z3_solver_assert(*self._handle, _translate(fact).ast)

    def allows(self, *conditions: Condition) -> bool:
        """Whether the conditions can all hold, given the facts."""
        expressions = [_translate(condition) for condition in conditions]
        array = (z3.Ast * len(expressions))(*[expression.ast for expression in expressions])
        answer = z3.Z3_solver_check_assumptions(*self._handle, len(array), array)
        if answer == z3.Z3_L_UNDEF:
            raise UndecidedError(f"the solver gave up on {' and '.join(map(str, conditions))}")
        return bool(answer == z3.Z3_L_TRUE)
