"""Containers whose initial contents are unknown.

A map learns about a key only when it is used, and then branches on whether it is one of the keys
used before. So the paths through a set of calls are the patterns of equal and distinct keys, which
are the classes that conflict coverage asks for, and comparing two maps needs no quantifier.
"""

from collections.abc import Callable, Iterator
from typing import Any, Generic, NoReturn, Self, TypeVar

from abel.commuter.symbolic.paths import Path
from abel.commuter.symbolic.terms import all_of, identity, implies, select, variable
from abel.commuter.symbolic.values import (
    Composite,
    Maker,
    check,
    copy,
    equivalent,
    is_scalar,
    maker_of,
)

K = TypeVar("K")
V = TypeVar("V")

LONGEST_INITIAL_LIST = 4
LONGEST_LIST = 8

_ABSENT = object()


class Table(Composite, Generic[K, V]):
    """Has a value for every key."""

    def __init__(self, place: str, outer_keys: tuple[Any, ...], kinds: tuple[Any, ...]) -> None:
        self._place, self._outer_keys, self._kinds = place, outer_keys, kinds
        self._origin = (place, identity(outer_keys))
        # The keys that were read or written here. Every other key has its initial value.
        self._entries: dict[object, tuple[K, Any]] = {}

    @classmethod
    def maker(cls, parameters: tuple[Any, ...]) -> Maker:
        if len(parameters) != 2:
            raise TypeError(f"write {cls.__name__}[Key, Value]")
        for kind in parameters:
            maker_of(kind)
        return lambda place, keys: cls(place, keys, parameters)

    def __getitem__(self, key: K) -> V:
        value: V = self._value(self.canonical(key))
        if value is _ABSENT:
            raise KeyError(f"{key} may not be in {self._place.format(*self._outer_keys)}")
        return value

    def __setitem__(self, key: K, value: V) -> None:
        check(self._kinds[1], value)
        self._store(self.canonical(key), value)

    def __iter__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} is unbounded, so nothing can loop over it")

    def __bool__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} has no size: keep a count beside it")

    def canonical(self, key: K) -> K:
        """The first key used on this path that equals `key`."""
        key, path = self._first_equal(key), Path.current
        if path.call_number:
            path.lookups.add((path.call_number, self._origin, identity(key)))
        return key

    def _first_equal(self, key: K) -> K:
        used = Path.current.keys.get(self._origin, ())
        for earlier in used:
            if earlier is key:
                return key
        check(self._kinds[0], key)
        for earlier in used:
            if equivalent(earlier, key):
                return earlier  # type: ignore[no-any-return]
        Path.current.keys[self._origin] = (*used, key)
        return key

    def used(self) -> Iterator[tuple[K, V]]:
        """The entries that some call on this path has looked at."""
        for key in Path.current.keys.get(self._origin, ()):
            if (value := self._value(key)) is not _ABSENT:
                yield key, value

    def _store(self, key: K, value: object) -> None:
        self._entries[identity(key)] = (key, value)

    def _locate(self, key: Any) -> tuple[str, tuple[Any, ...]]:
        """A template for the key alone, and all the keys that lead to its entry."""
        keys = (*self._outer_keys, *(key if isinstance(key, tuple) else (key,)))
        return ", ".join(f"{{{n}}}" for n in range(len(self._outer_keys), len(keys))), keys

    def _initial(self, key: K) -> Any:
        template, keys = self._locate(key)
        return maker_of(self._kinds[1])(f"{self._place}[{template}]", keys)

    def _value(self, key: K) -> Any:
        if identity(key) not in self._entries:
            self._store(key, self._initial(key))
        return self._entries[identity(key)][1]

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._entries = {at: (key, copy(value)) for at, (key, value) in self._entries.items()}
        return twin

    def equivalent(self, other: Self) -> Any:
        if self._origin != other._origin:
            raise TypeError(f"a {type(self).__name__} must stay where it was declared")
        keys = [key for key, _ in (self._entries | other._entries).values()]
        return all_of(equivalent(self._value(key), other._value(key)) for key in keys)


class Map(Table[K, V]):
    """Like a dict: a key may be absent."""

    def __contains__(self, key: K) -> bool:
        key = self.canonical(key)
        entry = self._entries.get(identity(key))
        return entry[1] is not _ABSENT if entry else bool(self._initially_has(key))

    def __delitem__(self, key: K) -> None:
        self[key]  # raises if it may be absent
        self.discard(key)

    def discard(self, key: K) -> None:
        self._store(self.canonical(key), _ABSENT)

    def has(self, key: K) -> Any:
        """`key in self`, without a branch."""
        check(self._kinds[0], key)
        present = self._initially_has(key)
        for other, value in self._entries.values():
            present = select(equivalent(key, other), value is not _ABSENT, present)
        return present

    def _initially_has(self, key: K) -> Any:
        template, keys = self._locate(key)
        return variable(f"{template} in {self._place}", keys, bool)

    def _initial(self, key: K) -> Any:
        return super()._initial(key) if self._initially_has(key) else _ABSENT


class List(Composite, Generic[V]):
    """A short sequence of numbers or opaque values. What lies beyond `length` is not compared."""

    def __init__(self) -> None:
        self.length = 0
        self._item: Callable[[Any], Any] | None = None
        self._origin: object = None

    @classmethod
    def maker(cls, parameters: tuple[Any, ...]) -> Maker:
        if len(parameters) != 1 or not is_scalar(parameters[0]):
            raise TypeError("write List[Item], where Item is int, bool or a subclass of Opaque")

        def make(place: str, keys: tuple[Any, ...]) -> List[V]:
            made = cls()
            made.length = variable(f"{place}.length", keys, int)
            template = f"{place}[{{{len(keys)}}}]"
            made._item = lambda at: variable(template, (*keys, at), parameters[0])
            made._origin = (place, identity(keys))
            Path.current.assume((made.length >= 0) & (made.length <= LONGEST_INITIAL_LIST))
            return made

        return make

    def __bool__(self) -> bool:
        return bool(self.length > 0)

    def __iter__(self) -> Iterator[V]:
        return (self.peek(index) for index in range(LONGEST_LIST) if index < self.length)

    def __getitem__(self, index: int) -> V:
        self._use(index)
        return self.peek(index)

    def __setitem__(self, index: int, value: V) -> None:
        self._use(index)
        self._overlay(lambda at: at == index, value)

    def peek(self, index: int) -> V:
        """The item at an index that is known to be in range."""
        assert self._item
        item: V = self._item(index)
        return item

    def append(self, value: V) -> None:
        self.resize(self.length + 1, value)

    def resize(self, length: int, filler: V) -> None:
        Path.current.assume((length >= 0) & (length <= LONGEST_LIST))
        old_length, self.length = self.length, length
        self._overlay(lambda at: at >= old_length, filler)

    def pop_first(self) -> V:
        first, old = self[0], self.copy()
        self._item, self.length = lambda at: old.peek(at + 1), self.length - 1
        return first

    def _overlay(self, applies: Callable[[Any], Any], value: V) -> None:
        old = self._item
        self._item = lambda at: select(applies(at), value, old(at)) if old else value

    def _use(self, index: int) -> None:
        if not (index >= 0) & (index < self.length):
            raise IndexError(f"{index} may be outside the list")
        path = Path.current
        earlier = path.keys.get(self._origin, ())
        path.distinctions += [index == other for other in earlier]
        path.keys[self._origin] = (*earlier, index)

    def copy(self) -> Self:
        twin = type(self)()
        vars(twin).update(vars(self))
        return twin

    def equivalent(self, other: Self) -> Any:
        same_length = self.length == other.length
        if not self._item or not other._item or self._item is other._item:
            return same_length
        same_items = (
            implies(index < self.length, self.peek(index) == other.peek(index))
            for index in range(LONGEST_LIST)
        )
        return all_of((same_length, *same_items))
