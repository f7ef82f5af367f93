"""Finds benchmark results in a CSV file, or in all that a serial console printed."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from abel.base.console import plain_text
from abel.bench import cells
from abel.bench.cells import Header, Row, UnreadableError
from abel.qemu import KERNELS, Kernel

GUEST_COLUMNS = ["benchmark", "mode", "cores", "operations", "seconds", "ops_per_sec", "kernel"]
_KEYS = ["benchmark", "mode", "cores"]
_FIGURES = ["ops_per_sec", "modelled_ops_per_sec_per_core", "modelled_seconds"]
_COLUMNS = {*GUEST_COLUMNS, *_FIGURES, "machine", "timing"}

_LINE_END = re.compile(rb"\r{0,3}\0?\n|\r")
_REMARK = re.compile(r"# (kernel: |machine: |clock: |frequency: |end\b)(.*)")
# A cell of a row, as a kernel's messages and a shell's commands do not have them.
_TELLING_CELL = re.compile(r"\w+bench|abel|linux|\d+[.,]\d+")
# How a benchmark's row ends.
_WHOLE_ROW = re.compile(r"(\.\d|abel|linux)$")


class Series(NamedTuple):
    kernel: Kernel | None  # if it is named
    benchmark: str
    mode: str
    machine: str = ""  # or whatever else sets these rows apart from others of the same mode
    modelled: bool = False


# Operations a second on all cores together, by the number of cores: a figure for each run.
Rates = dict[int, list[float]]


@dataclass
class Log:
    rates: dict[Series, Rates] = field(default_factory=dict)
    machines: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    conditions: list[str] = field(default_factory=list, compare=False)  # such as "clock: tsc"


def parse(data: bytes) -> Log:
    reader = _Reader()
    lines = _LINE_END.split(data)
    for number, line in enumerate(lines, 1):
        text = unicodedata.normalize("NFKC", plain_text(line)).strip(" \ufeff\ufffd")
        try:
            reader.read(text, has_end=number < len(lines))
        except UnreadableError as error:
            reader.log.problems.append(f"line {number} {error}: {text[:100]}")
    if reader.cut_short or reader.sweep_kernel:
        reader.log.problems.append("it is cut short, so only the finished rows are drawn")
    return reader.log


def _kernel_named(text: str) -> Kernel | None:
    """From a kernel's name, or from what `uname -sr` says."""
    name = "abel" if text.endswith("-abel") else text.partition(" ")[0].lower()
    return next((kernel for kernel in KERNELS if kernel == name), None)


def _rates(row: Row, cores: int) -> dict[bool, float]:
    """By whether they are modelled. A whole run of an unmarked program is one operation."""
    measured, per_core, seconds = _FIGURES
    if row.text(measured) == "uncalibrated":
        raise UnreadableError("its machine's clock could not be calibrated")
    rates = {False: row.number(measured)} if row.text(measured) else {}
    if row.text(per_core):
        rates[True] = row.number(per_core) * cores
    elif row.text(seconds):
        if not row.number(seconds):
            raise row.complaint(seconds)
        rates[True] = 1 / row.number(seconds)
    if not rates:
        raise row.complaint(next(name for name in _FIGURES if name in row.cells))
    return rates


def _contradicts_itself(row: Row) -> bool:
    """A serial line can drop a digit. The margin leaves room for a spreadsheet's rounding."""
    with suppress(UnreadableError, ZeroDivisionError):
        expected = row.number("operations") / row.number("seconds")
        return not expected / 1.5 - 1 <= row.number("ops_per_sec") <= expected * 1.5 + 1
    return False


class _Reader:
    def __init__(self) -> None:
        self.log = Log()
        self.cut_short = False
        self.sweep_kernel = ""  # until the sweep ends
        self._sweep_machine = ""
        self._header: Header | None = None
        self._in_other_table = False

    def read(self, line: str, has_end: bool) -> None:
        if remark := _REMARK.search(line):
            self._remark(remark[1], remark[2].rstrip('",;\t '))
        elif line and not self._read_header(line) and not self._in_other_table:
            self._read_row(line, has_end)

    def _remark(self, kind: str, text: str) -> None:
        self._in_other_table = False
        self.log.conditions += [kind + text] * (kind != "end")
        if kind == "kernel: ":
            self.cut_short |= bool(self.sweep_kernel)
            self.sweep_kernel = text
        elif kind == "machine: ":
            self._sweep_machine = text
            self._note_machine(text)
        elif kind == "end":
            self.sweep_kernel = self._sweep_machine = ""
            self.log.problems += [text.removeprefix(", but ")] if text else []

    def _note_machine(self, text: str) -> None:
        if text and text not in self.log.machines:
            self.log.machines.append(text)

    def _read_header(self, line: str) -> bool:
        """Says whether the line is one."""
        for separator in filter(line.__contains__, cells.SEPARATORS):
            header = Header.read(line, separator, _COLUMNS)
            missing = [name for name in _KEYS if name not in header.columns]
            missing += [] if set(_FIGURES) & set(header.columns) else _FIGURES[:1]
            if not missing:
                self._header, self._in_other_table = header, False
                return True
            if separator != " " and len(_COLUMNS & set(header.columns)) > 1:
                # In a sweep it is a damaged header, and the rows after it are still good.
                self._in_other_table = not self.sweep_kernel
                raise UnreadableError(f"is a header without {' or '.join(missing)}")
        return False

    def _read_row(self, line: str, has_end: bool) -> None:
        # Old benchmarks printed no kernel.
        columns = GUEST_COLUMNS if line.count(",") >= 6 else GUEST_COLUMNS[:-1]
        header = self._header or Header(columns, stamped="benchmark")
        try:
            row = header.row(line)
            if not has_end and self._may_be_cut(row, line):
                raise UnreadableError("it is cut short")
            self._add(row)
        except UnreadableError as error:
            if self._is_like_a_row(cells.split(line, header.separator), header):
                raise UnreadableError(f"is left out, as {error}") from None
            return
        if _contradicts_itself(row):
            raise UnreadableError("is drawn, but its rate is not its operations over its seconds")

    def _may_be_cut(self, row: Row, line: str) -> bool:
        """Editors and spreadsheets also leave a last line without its end."""
        if _WHOLE_ROW.search(line):
            return False
        kernel = row.text("kernel")
        is_part_of_name = kernel and any(name[:-1].startswith(kernel) for name in KERNELS)
        return bool(self.sweep_kernel or is_part_of_name) or _contradicts_itself(row)

    def _is_like_a_row(self, found: list[str], header: Header) -> bool:
        if len(found) < 2 or not any(found):
            return False
        words = [cells.last_word(found[0]), *found[1:]]
        if not any(character.isdigit() for word in words for character in word):
            words = [word for word in words[:1] if len(found) == 2]  # all that was left of it
        names = {series.benchmark for series in self.log.rates}
        if any(word in names or _TELLING_CELL.fullmatch(word) for word in words):
            return True
        if header is not self._header or len(found) != len(header.columns):
            return False
        return not found[header.columns.index("mode")].isdigit() and any(map(str.isdigit, found))

    def _add(self, row: Row) -> None:
        benchmark = row.matching("benchmark", r"\w([\w.+-]{0,62}[\w+])?")  # it names a file
        mode = row.matching("mode", r"[\w .,:+=/()-]*")
        cores = row.number("cores")
        if cores < 1 or cores % 1:
            raise row.complaint("cores")
        name = row.text("kernel")
        kernel = _kernel_named(name or self.sweep_kernel)
        if name and not kernel and self.sweep_kernel:
            raise row.complaint("kernel")
        # A name such as "Linux 6.1" or "patched" keeps its rows apart from the others.
        setting = name * (name.lower() != kernel), row.text("machine") or self._sweep_machine
        for modelled, rate in _rates(row, int(cores)).items():
            series = Series(kernel, benchmark, mode, ", ".join(filter(None, setting)), modelled)
            self.log.rates.setdefault(series, {}).setdefault(int(cores), []).append(rate)
        self._note_machine(row.text("timing"))
