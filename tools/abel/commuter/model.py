"""All that a model of an interface imports. docs/commuter-models.md is the guide."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from abel.commuter.symbolic.containers import List, Map, Table
from abel.commuter.symbolic.paths import Path
from abel.commuter.symbolic.terms import (
    Opaque,
    all_of,
    any_of,
    implies,
    negation,
    select,
    sort_of,
    variable,
)
from abel.commuter.symbolic.values import Struct, maker_of

__all__ = [
    "Error",
    "List",
    "Map",
    "Model",
    "Opaque",
    "Struct",
    "Table",
    "all_of",
    "any_of",
    "assume",
    "call",
    "calling_thread",
    "choose",
    "constant",
    "distinguish",
    "implies",
    "mention",
    "negation",
    "select",
]

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., object])

CHOICE_MARK = "?"


class Error(Exception):
    """Raise this for a call that fails, as in Error("ENOENT"). It is the call's result."""


class Model(Struct):
    """An interface. Its fields are the state, and the methods marked @call are the operations."""

    def invariant(self) -> None:
        """Override this to `assume` what holds in every state that can be reached."""

    @classmethod
    def calls(cls) -> dict[str, Callable[..., object]]:
        """In the order of their definition, a base class's first."""
        names = [name for base in reversed(cls.__mro__) for name in vars(base)]
        methods = {name: inspect.getattr_static(cls, name) for name in names}
        return {name: method for name, method in methods.items() if hasattr(method, "is_call")}


def call(method: Method) -> Method:
    """Marks an operation. Its arguments need annotations, and are unknowns of those types."""
    vars(method)["is_call"] = True
    return method


def assume(condition: bool) -> None:
    """Leaves out the states, arguments and choices for which `condition` is false."""
    Path.current.assume(condition)


def distinguish(condition: bool) -> None:
    """Asks for tests both ways, where an implementation may branch though the model does not."""
    Path.current.distinctions.append(condition)


def calling_thread() -> int:
    """Each call is made by a thread of its own. They are numbered from 0, in the calls' order."""
    return Path.current.call_number - 1


def mention(kind: str, key: object) -> None:
    """Says that the call names an object, as looking up an entry of a map or a table does."""
    Table[object, bool](kind, (), (sort_of(key), bool)).canonical(key)


def choose(kind: type[T], name: str) -> T:
    """A value that the implementation is free to pick. Narrow it with `assume`.

    Calls commute if there is some way to pick, in each order, that makes the orders agree.
    """
    path = Path.current
    label = f"{CHOICE_MARK}{name}{path.call_number}"
    while label in path.choices:
        label += "'"
    path.choices.add(label)
    chosen: T = maker_of(kind)(label, ())
    return chosen


def constant(kind: type[T], name: str) -> T:
    """One particular value of an opaque type."""
    value: Any = variable(name, (), kind)
    return value  # type: ignore[no-any-return]
