"""Symbolic expressions.

Terms are interned, so equal structure means the same object, and constants fold to Python values.
Building one costs a dictionary look-up, which matters because every path runs the model again
from its start. Z3 sees a term only when a new branch needs an answer.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn, TypeAlias


class Opaque:
    """Subclass this for a type whose values support only == and !=, such as file names."""


Condition: TypeAlias = "Term | bool"


class Term:
    """An operator and its arguments. A variable's `op` is a template such as "names[{0}]"."""

    __slots__ = ("args", "id", "is_variable", "op", "sort")

    # How `if term:` is answered. The path that is running sets this.
    decide: Callable[["Term"], bool]

    def __init__(self, op: str, args: tuple[Any, ...], sort: type, is_variable: bool) -> None:
        self.op, self.args, self.sort, self.is_variable = op, args, sort, is_variable
        self.id = len(_interned)

    def __bool__(self) -> bool:
        return Term.decide(self) if self.sort is bool else bool(self != 0)

    def __eq__(self, other: object) -> Any:
        return equal(self, other)

    def __ne__(self, other: object) -> Any:
        return negation(equal(self, other))

    def __lt__(self, other: object) -> Any:
        return _less(self, other)

    def __gt__(self, other: object) -> Any:
        return _less(other, self)

    def __le__(self, other: object) -> Any:
        return negation(_less(other, self))

    def __ge__(self, other: object) -> Any:
        return negation(_less(self, other))

    def __add__(self, other: object) -> Any:
        require(int, self, other)
        if isinstance(other, int) and self.op == "+" and isinstance(self.args[1], int):
            return self.args[0] + (self.args[1] + other)
        return self if isinstance(other, int) and other == 0 else _make("+", (self, other), int)

    def __mul__(self, other: object) -> Any:
        require(int, self, other)
        return _make("*", (self, other), int)

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __floordiv__(self, divisor: int) -> Any:
        return _divide("//", self, divisor)

    def __mod__(self, divisor: int) -> Any:
        return _divide("%", self, divisor)

    def __and__(self, other: Condition) -> Any:
        return all_of((self, other))

    def __or__(self, other: Condition) -> Any:
        return any_of((self, other))

    __radd__, __rmul__, __rand__, __ror__ = __add__, __mul__, __and__, __or__

    def __hash__(self) -> NoReturn:
        raise TypeError(f"{self} is symbolic, so it cannot be in a set or key a dict: use a Map")

    def __index__(self) -> NoReturn:
        raise TypeError(f"{self} is symbolic, and Python needs a number here")

    def __repr__(self) -> str:
        return _show(self)


_interned: dict[tuple[object, ...], Term] = {}


def identity(value: Any) -> object:
    """A hashable stand-in for a term, or a constant, or a tuple of them."""
    if type(value) is Term:
        return value.id
    return tuple(map(identity, value)) if type(value) is tuple else (value,)


def _make(op: str, args: tuple[Any, ...], sort: type, is_variable: bool = False) -> Term:
    key = (op, sort, *[arg.id if type(arg) is Term else (arg,) for arg in args])
    term = _interned.get(key)
    if term is None:
        term = _interned[key] = Term(op, args, sort, is_variable)
    return term


def variable(template: str, keys: tuple[Any, ...], sort: type) -> Any:
    """An unknown, or with `keys` an unknown function of them."""
    return _make(template, keys, sort, is_variable=True)


def sort_of(value: object) -> type:
    return value.sort if type(value) is Term else type(value)


def require(sort: type, *values: object) -> None:
    for value in values:
        if sort_of(value) is not sort:
            raise TypeError(f"{value!r} has type {sort_of(value).__name__}, not {sort.__name__}")


def equal(left: Any, right: Any) -> Any:
    if left is right:
        return True
    if type(left) is not Term:
        return left == right if type(right) is not Term else equal(right, left)
    if right is None:
        return False
    require(left.sort, right)
    if type(right) is bool:
        return left if right else negation(left)
    if type(right) is Term and _is_offset_from(left, right):
        return False
    if type(right) is Term and right.id < left.id:
        left, right = right, left
    return _make("==", (left, right), bool)


def _is_offset_from(left: Term, right: Term) -> bool:
    """As x + 1 is from x, in either order."""
    return any(
        one.op == "+" and one.args[0] is other and type(one.args[1]) is int
        for one, other in ((left, right), (right, left))
    )


def _less(left: object, right: object) -> Term:
    require(int, left, right)
    return _make("<", (left, right), bool)


def _divide(op: str, dividend: Term, divisor: int) -> Term:
    require(int, dividend, divisor)
    if isinstance(divisor, Term) or divisor <= 0:  # only then do Python and Z3 round alike
        raise TypeError(f"the divisor must be a positive constant, not {divisor}")
    return _make(op, (dividend, divisor), int)


def negation(condition: Condition) -> Any:
    if not isinstance(condition, Term):
        return not condition
    return condition.args[0] if condition.op == "not" else _make("not", (condition,), bool)


def _join(op: str, neutral: bool, conditions: Iterable[Condition]) -> Any:
    parts: dict[int, Term] = {}
    for condition in conditions:
        if condition is not neutral:
            require(bool, condition)
            if not isinstance(condition, Term):
                return condition
            parts[condition.id] = condition
    if len(parts) > 1:
        return _make(op, tuple(parts.values()), bool)
    return next(iter(parts.values()), neutral)


def all_of(conditions: Iterable[Condition]) -> Any:
    """Like `all`, but gives one condition where `all` would branch on each."""
    return _join("and", True, conditions)


def any_of(conditions: Iterable[Condition]) -> Any:
    """Like `any`, but gives one condition where `any` would branch on each."""
    return _join("or", False, conditions)


def implies(premise: Condition, conclusion: Condition) -> Any:
    return any_of((negation(premise), conclusion))


def select(condition: Condition, then: Any, otherwise: Any) -> Any:
    """`then if condition else otherwise`, without a branch."""
    if not isinstance(condition, Term) or then is otherwise:
        return then if condition is True else otherwise
    require(sort_of(then), otherwise)
    return _make("if", (condition, then, otherwise), sort_of(then))


def variables_in(term: object) -> Iterator[Term]:
    if isinstance(term, Term):
        if term.is_variable:
            yield term
        for arg in term.args:
            yield from variables_in(arg)


def _show(term: Term) -> str:
    if term.is_variable:
        return term.op.format(*term.args)
    if term.op == "not":
        return _show_negated(term.args[0])
    parts = _operands(term)
    if term.op == "if":
        return f"{parts[1]} if {parts[0]} else {parts[2]}"
    return f" {term.op} ".join(parts).replace("+ -", "- ")


def _show_negated(term: Term) -> str:
    if opposite := {"==": "!=", "<": ">="}.get(term.op):
        return f" {opposite} ".join(_operands(term))
    for verb, opposite in ((" in ", " not in "), (" is ", " is not ")):
        if term.is_variable and verb in term.op:
            return term.op.replace(verb, opposite).format(*term.args)
    return f"not {term}" if term.is_variable else f"not ({term})"


def _operands(term: Term) -> list[str]:
    """The sides of an equation are stored by age, which depends on what was analyzed before."""
    parts = [_operand(arg, term) for arg in term.args]
    return sorted(parts) if term.op == "==" and isinstance(term.args[1], Term) else parts


def _operand(term: object, parent: Term) -> str:
    if not isinstance(term, Term) or term.is_variable:
        return str(term)
    binds_tighter = _PRECEDENCE[term.op] > _PRECEDENCE[parent.op]
    return str(term) if binds_tighter else f"({term})"


_PRECEDENCE = {"if": 0, "or": 1, "and": 1, "not": 2, "==": 3, "<": 3, "+": 4}
_PRECEDENCE |= dict.fromkeys(["*", "//", "%"], 5)
