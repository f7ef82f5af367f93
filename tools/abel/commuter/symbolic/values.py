"""Values of declared types: making an unknown one, copying it, and comparing two."""

import enum
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Self, TypeVar, dataclass_transform

from abel.commuter.symbolic.paths import Path
from abel.commuter.symbolic.terms import Opaque, all_of, any_of, equal, require, sort_of, variable

# Makes the unknown value at a place in the initial state. The place is a template and its keys,
# such as "inodes[{0}].nlink" and (inum,), so making it twice gives the same terms.
Maker = Callable[[str, tuple[Any, ...]], Any]

Function = TypeVar("Function", bound=Callable[..., object])


def _cached(function: Function) -> Function:
    """`cache`, but keeping the signature: mypy does not accept a class as hashable."""
    return typing.cast(Function, cache(function))


class Composite:
    """A mutable value with symbolic parts."""

    @classmethod
    def maker(cls, parameters: tuple[Any, ...]) -> Maker:
        raise NotImplementedError

    def copy(self) -> Self:
        raise NotImplementedError

    def equivalent(self, other: Self) -> Any:
        """The condition under which no caller could tell the two apart."""
        raise NotImplementedError


@dataclass_transform()
class Struct(Composite):
    """A record, declared like a dataclass. Override `equivalent` to ignore hidden fields."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        dataclass(cls, eq=False)

    @classmethod
    def maker(cls, parameters: tuple[Any, ...]) -> Maker:
        makers = {name: maker_of(kind) for name, kind in fields_of(cls).items()}

        def make(place: str, keys: tuple[Any, ...]) -> Struct:
            prefix = place and f"{place}."
            return cls._from({name: part(prefix + name, keys) for name, part in makers.items()})

        return make

    @classmethod
    def _from(cls, fields: dict[str, Any]) -> Self:
        struct = object.__new__(cls)
        vars(struct).update(fields)
        return struct

    def __setattr__(self, name: str, value: object) -> None:
        fields = fields_of(type(self))
        if name not in fields:
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")
        check(fields[name], value)
        vars(self)[name] = value

    def __eq__(self, other: object) -> Any:
        return equivalent(self, other)

    def copy(self) -> Self:
        return self._from({name: copy(value) for name, value in vars(self).items()})

    def equivalent(self, other: Self) -> Any:
        return all_of(equivalent(value, vars(other)[name]) for name, value in vars(self).items())


@_cached
def fields_of(struct: type[Struct]) -> dict[str, Any]:
    hints = typing.get_type_hints(struct, include_extras=True)
    return {name: kind for name, kind in hints.items() if typing.get_origin(kind) is not ClassVar}


def _is_union(kind: Any) -> bool:
    return typing.get_origin(kind) in (types.UnionType, typing.Union)


def _is_a(kind: Any, base: type) -> bool:
    return isinstance(kind, type) and issubclass(kind, base)


def is_scalar(kind: Any) -> bool:
    return kind in (int, bool) or _is_a(kind, Opaque)


@_cached
def maker_of(kind: Any) -> Maker:
    origin, parameters = typing.get_origin(kind) or kind, typing.get_args(kind)
    if is_scalar(kind):
        return lambda place, keys: variable(place, keys, kind)
    if origin is Annotated and parameters[0] is int and isinstance(parameters[1], range):
        return _bounded(parameters[1])
    if origin is tuple:
        parts = list(enumerate(map(maker_of, parameters)))
        return lambda place, keys: tuple(make(f"{place}[{n}]", keys) for n, make in parts)
    if _is_union(kind):
        return _one_of({_variant_name(variant): maker_of(variant) for variant in parameters})
    if _is_a(kind, enum.Enum):
        return _one_of({member.name: _always(member) for member in kind})
    if kind is types.NoneType:
        return _always(None)
    if _is_a(origin, Composite):
        return typing.cast(Maker, origin.maker(parameters))
    raise TypeError(
        f"{getattr(kind, '__name__', kind)} cannot be symbolic: use int, bool, tuple, a union, "
        "Map, Table, List, or a subclass of Opaque, Struct or Enum"
    )


def _variant_name(kind: Any) -> str:
    return "None" if kind is types.NoneType else str(kind.__name__)


def _always(value: object) -> Maker:
    return lambda place, keys: value


def _bounded(bounds: range) -> Maker:
    def make(place: str, keys: tuple[Any, ...]) -> Any:
        number = variable(place, keys, int)
        if bounds.step == 1:
            Path.current.assume((number >= bounds.start) & (number < bounds.stop))
        else:
            Path.current.assume(any_of(number == value for value in bounds))
        return number

    return make


def _one_of(variants: dict[str, Maker]) -> Maker:
    *others, last = variants

    def make(place: str, keys: tuple[Any, ...]) -> Any:
        name = next((name for name in others if variable(f"{place} is {name}", keys, bool)), last)
        return variants[name](place, keys)

    return make


@_cached
def _sorts_of(kind: Any) -> tuple[type, ...]:
    parameters = typing.get_args(kind)
    if _is_union(kind):
        return tuple(sort for variant in parameters for sort in _sorts_of(variant))
    origin = typing.get_origin(kind) or kind
    return _sorts_of(parameters[0]) if origin is Annotated else (origin,)


def check(kind: Any, value: object) -> None:
    """Raises TypeError unless `value` has the declared type."""
    sorts = _sorts_of(kind)
    if sort_of(value) not in sorts:
        require(sorts[0], value)


def copy(value: Any) -> Any:
    if isinstance(value, Composite):
        return value.copy()
    return tuple(map(copy, value)) if isinstance(value, tuple | list) else value


def equivalent(left: Any, right: Any) -> Any:
    if left is right:
        return True
    if sort_of(left) is not sort_of(right):
        return False
    if isinstance(left, Composite):
        return left.equivalent(right)
    if isinstance(left, tuple):
        return len(left) == len(right) and all_of(map(equivalent, left, right))
    return equal(left, right)
