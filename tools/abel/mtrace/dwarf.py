"""Names the field that holds a given byte, from DWARF. Reads only as much as it is asked about."""

import functools
from collections.abc import Iterator
from math import prod

from elftools.dwarf.die import DIE
from elftools.dwarf.dwarfinfo import DWARFInfo

RECORD_TAGS = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")
ALIAS_TAGS = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_atomic_type")
ORIGIN_ATTRIBUTES = ("DW_AT_abstract_origin", "DW_AT_specification")
DW_OP_ADDR = 0x03
POINTER_SIZE = 8


def _value(die: DIE, attribute: str) -> object:
    return die.attributes[attribute].value if attribute in die.attributes else None


def _number(die: DIE, attribute: str) -> int | None:
    value = _value(die, attribute)
    return value if isinstance(value, int) else None


def _name(die: DIE) -> str:
    value = _value(die, "DW_AT_name")
    return value.decode(errors="replace") if isinstance(value, bytes) else ""


def _with_origins(die: DIE) -> Iterator[DIE]:
    """An entry, and those that it completes."""
    yield die
    for attribute in ORIGIN_ATTRIBUTES:
        if attribute in die.attributes:
            yield from _with_origins(die.get_DIE_from_attribute(attribute))


def _scope(die: DIE) -> Iterator[DIE]:
    """The entries in a unit and in its namespaces, the standard library's apart."""
    for child in die.iter_children():
        if child.tag != "DW_TAG_namespace":
            yield child
        elif _name(child) not in ("std", "__gnu_cxx"):
            yield from _scope(child)


class Types:
    def __init__(self, dwarf: DWARFInfo) -> None:
        self._dwarf = dwarf
        self._records: dict[str, DIE] = {}
        self._unsearched = (die for unit in dwarf.iter_CUs() for die in _scope(unit.get_top_DIE()))

    def record_named(self, name: str) -> DIE | None:
        while name not in self._records and (die := next(self._unsearched, None)):
            if die.tag in RECORD_TAGS and "DW_AT_byte_size" in die.attributes:
                self._records.setdefault(_name(die), die)
        return self._records.get(name)

    def of_variable(self, address: int) -> DIE | None:
        variable = self._placed.get(address)
        return self._type_of(variable) if variable else None

    def template_argument(self, function_address: int) -> DIE | None:
        """The type for which a function template was instantiated; None for `void`."""
        function = self._placed.get(function_address)
        for die in _with_origins(function) if function else ():
            for child in die.iter_children():
                if child.tag == "DW_TAG_template_type_param":
                    return self._type_of(child)
        return None

    @functools.cached_property
    def _placed(self) -> dict[int, DIE]:
        """Functions and variables, by address."""
        placed = {}
        for unit in self._dwarf.iter_CUs():
            # After link-time optimisation, the many units that describe types place nothing.
            if "DW_AT_low_pc" not in unit.get_top_DIE().attributes:
                continue
            for die in _scope(unit.get_top_DIE()):
                location = _value(die, "DW_AT_location")
                if isinstance(location, list) and location[:1] == [DW_OP_ADDR]:
                    placed[int.from_bytes(bytes(location[1 : 1 + POINTER_SIZE]), "little")] = die
                elif start := _number(die, "DW_AT_low_pc"):
                    placed[start] = die
        return placed

    def _type_of(self, die: DIE) -> DIE | None:
        """The definition of an entry's type, behind any typedefs and qualifiers."""
        typed = next((each for each in _with_origins(die) if "DW_AT_type" in each.attributes), None)
        if typed is None:
            return None
        found = typed.get_DIE_from_attribute("DW_AT_type")
        if found.tag in ALIAS_TAGS:
            return self._type_of(found)
        return self.record_named(_name(found)) if "DW_AT_declaration" in found.attributes else found

    def _size(self, kind: DIE | None) -> int:
        if kind is None:
            return 0
        if kind.tag == "DW_TAG_array_type":
            return prod(_dimensions(kind)) * self._size(self._type_of(kind))
        return _number(kind, "DW_AT_byte_size") or POINTER_SIZE

    def name_in_array(self, kind: DIE, offset: int, name: str, alignment: int = 1) -> str:
        """Such as "Inode::size_", for a byte of objects that lie one after another."""
        size = max(self._size(kind), 1)
        path = self.path(kind, offset % (size + -size % alignment))
        return f"{name}::{path[1:]}" if path.startswith(".") else name + path

    def path(self, kind: DIE | None, offset: int) -> str:
        """Such as ".slots[3].lock": from an object to the field that holds one of its bytes."""
        if kind is None:
            return ""
        if kind.tag == "DW_TAG_array_type":
            return self._path_in_array(kind, offset)
        for member in kind.iter_children() if kind.tag in RECORD_TAGS else ():
            start = _member_offset(member, kind)
            if start is None or start > offset:
                continue
            member_type = self._type_of(member)
            if offset >= start + self._size(member_type):
                continue
            rest = self.path(member_type, offset - start)
            if member.tag == "DW_TAG_inheritance" and not rest:
                continue  # an empty base, or one whose padding holds our own fields
            # The members of std::atomic and std::array would say nothing.
            is_shown = _name(member) and not _name(member).startswith("_M_")
            return f".{_name(member)}{rest}" if is_shown else rest
        return ""

    def _path_in_array(self, array: DIE, offset: int) -> str:
        element = self._type_of(array)
        index, offset = divmod(offset, max(self._size(element), 1))
        subscripts = ""
        for length in reversed(_dimensions(array)[1:]):
            index, inner = divmod(index, max(length, 1))
            subscripts = f"[{inner}]{subscripts}"
        return f"[{index}]{subscripts}{self.path(element, offset)}"


def _dimensions(array: DIE) -> list[int]:
    bounds = [
        (_number(d, "DW_AT_count"), _number(d, "DW_AT_upper_bound")) for d in array.iter_children()
    ]
    return [count or (0 if last is None else last + 1) for count, last in bounds]


def _member_offset(member: DIE, record: DIE) -> int | None:
    if member.tag not in ("DW_TAG_member", "DW_TAG_inheritance"):
        return None
    if (bits := _number(member, "DW_AT_data_bit_offset")) is not None:
        return bits // 8
    if record.tag == "DW_TAG_union_type":
        return 0
    return _number(member, "DW_AT_data_member_location")
