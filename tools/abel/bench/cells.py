"""Splits a line of results into named cells, however a logger or a spreadsheet has saved it."""

import csv
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

SEPARATORS = ",;\t| "

# By the decimal mark. The digits before it may come in groups of three.
_NUMBERS = {
    mark: re.compile(
        rf"(\d+|[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+)(?:\{mark}(\d*))?([eE][+-]?\d\d?)?"
    )
    for mark, other in (".,", ",.")
}


class UnreadableError(ValueError):
    """Its text says what is wrong with a row."""


def split(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()]
    return [*map(str.strip, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))]


def last_word(cell: str) -> str:
    """Without the timestamp or the prompt that began the line."""
    return re.split(r"[\s\]>]", cell)[-1].strip('"')


@dataclass(frozen=True)
class Row:
    cells: Mapping[str, str]
    decimal_marks: str  # those that the row may be using

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def matching(self, column: str, pattern: str) -> str:
        if not re.fullmatch(pattern, self.text(column)):
            raise self.complaint(column)
        return self.text(column)

    def number(self, column: str) -> float:
        readings = _readings(self.text(column))
        if len(set(readings.values())) > 1:
            readings = {mark: readings[mark] for mark in self.decimal_marks}
        values = set(readings.values())
        if len(values) > 1:
            raise self.complaint(column, ", where the mark may be for decimals or for thousands")
        if not values or max(values) > 1e18:
            raise self.complaint(column)
        return values.pop()

    def complaint(self, column: str, detail: str = "") -> UnreadableError:
        cell = self.text(column)
        return UnreadableError(f"{column} is {repr(cell[:40]) if cell else 'empty'}{detail}")


@dataclass(frozen=True)
class Header:
    columns: list[str]
    separator: str = ","
    stamped: str | None = None  # the column whose cells follow a timestamp

    @staticmethod
    def read(line: str, separator: str, known: Collection[str]) -> "Header":
        cells = split(line.lower(), separator)
        columns = ["_".join(re.findall(r"\w+", cell)) for cell in cells]
        for index, cell in enumerate(cells[:2]):  # the timestamp may have a comma of its own
            if (name := last_word(cell)) in known and name not in columns:
                columns[index] = name
                return Header(columns, separator, name)
        return Header(columns, separator)

    def row(self, line: str) -> Row:
        cells = split(line, self.separator)
        if len(cells) < len(self.columns) or any(cells[len(self.columns) :]):
            raise UnreadableError(f"it has {len(cells)} cells, not {len(self.columns)}")
        named = dict(zip(self.columns, cells, strict=False))
        if self.stamped:
            named[self.stamped] = last_word(named[self.stamped])
        return Row(named, self._decimal_marks(cells))

    def _decimal_marks(self, cells: list[str]) -> str:
        """Alone, 1,234 and 1.234 could each mean two things. The row's other numbers tell which."""
        shown = {mark for each in map(_readings, cells) if len(each) == 1 for mark in each}
        if len(shown) == 1:
            return shown.pop()
        has_commas = any("," in cell and _readings(cell) for cell in cells)
        return ".," if has_commas or self.separator == ";" else "."


def _readings(cell: str) -> dict[str, float]:
    """The cell's value, by each decimal mark with which it is a number."""
    return {
        mark: float(f"{re.sub('[^0-9]', '', found[1]) or 0}.{found[2] or 0}{found[3] or ''}")
        for mark, pattern in _NUMBERS.items()
        if (found := pattern.fullmatch(cell))
    }
