"""ANALYZER: finds the paths on which a set of calls SIM-commutes.

Calls SIM-commute when, for every subset of them, all orders give each call the same result and
leave equivalent states. By induction it is enough to reach each subset from each of the subsets
one call smaller, which runs n * 2^(n-1) calls where trying every order would run n * n!.
"""

import inspect
import typing
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any

from abel.base.errors import AbelError
from abel.commuter.mistakes import ModelError, blaming, definition_of
from abel.commuter.model import Error, Model
from abel.commuter.symbolic.paths import Path, explore
from abel.commuter.symbolic.solver import UndecidedError
from abel.commuter.symbolic.terms import Condition
from abel.commuter.symbolic.values import Maker, copy, equivalent, maker_of


@dataclass(frozen=True)
class Failure:
    """The result of a call that raised Error."""

    reason: str


@dataclass
class Call:
    name: str
    arguments: dict[str, Any]
    result: Any = None


@dataclass
class Case:
    """One path through every order of the calls."""

    path: Path
    initial: Model
    calls: list[Call]
    final: Model | None  # None unless the calls commute
    distinctions: list[Condition]


def analyze(model: type[Model], names: Sequence[str]) -> Iterator[Case | UndecidedError]:
    known = model.calls()
    if unknown := [name for name in names if name not in known]:
        raise AbelError(f"{model.__name__} has no call {unknown[0]}; it has {', '.join(known)}")
    is_empty = True
    for case in explore(lambda: _run_every_order(model, names)):
        is_empty = False
        yield case
    if is_empty:
        reason = f"no state meets the assumptions of {' and '.join(names)}"
        raise ModelError(*definition_of(known[names[-1]]), reason)


@cache
def parameters(method: Callable[..., object]) -> dict[str, Maker]:
    with blaming(method):
        hints = typing.get_type_hints(method, include_extras=True)
        names = list(inspect.signature(method).parameters)[1:]
        if missing := [name for name in names if name not in hints]:
            raise TypeError(f"the argument {missing[0]} needs a type annotation")
        return {name: maker_of(hints[name]) for name in names}


def _run_every_order(model: type[Model], names: Sequence[str]) -> Case:
    with blaming(model):
        initial = maker_of(model)("", ())
        calls = [_unknown_call(model, name, number) for number, name in enumerate(names, 1)]
        states: dict[tuple[int, ...], Model] = {(): initial}
        for index, call in enumerate(calls):
            states[index,], call.result = run(initial, call, index)
        path = Path.current
        distinctions = list(path.distinctions)
        final = states[tuple(range(len(calls)))] if _orders_agree(states, calls) else None
        return Case(path, initial, calls, final, distinctions)


def _unknown_call(model: type[Model], name: str, number: int) -> Call:
    makers = parameters(getattr(model, name))
    return Call(name, {key: make(f"{key}{number}", ()) for key, make in makers.items()})


def run(before: Model, call: Call, index: int) -> tuple[Model, Any]:
    """The state after a call, and its result."""
    state, Path.current.call_number = before.copy(), index + 1
    try:
        return state, copy(getattr(state, call.name)(*map(copy, call.arguments.values())))
    except Error as error:
        return state, Failure(" ".join(map(str, error.args)))
    finally:
        Path.current.call_number = 0


def _orders_agree(states: dict[tuple[int, ...], Model], calls: Sequence[Call]) -> bool:
    for size in range(2, len(calls) + 1):
        for subset in combinations(range(len(calls)), size):
            for last in subset:
                others = tuple(index for index in subset if index != last)
                state, result = run(states[others], calls[last], last)
                if not equivalent(result, calls[last].result):
                    return False
                if not equivalent(state, states.setdefault(subset, state)):
                    return False
    return True
