"""Finds benchmark results in a CSV file, or in all that a serial console printed."""

import csv
import re
from dataclasses import dataclass, field

from abel.base.console import plain_text
from abel.qemu import KERNELS, Kernel

Series = tuple[Kernel | None, str, str]  # the kernel if it is named, the benchmark and the mode

_REMARK = re.compile(r"# (kernel: |machine: |end)(.*?)[\",;\t]*$")
_SEPARATOR = re.compile(r"[,;\t]")
GUEST_COLUMNS = ["benchmark", "mode", "cores", "operations", "seconds", "ops_per_sec", "kernel"]
_SHAPES = {
    "benchmark": r"\w{1,64}",
    "mode": r"[\w:-]+",
    "cores": r"[1-9]\d{0,5}",
    "ops_per_sec": r"\d{1,18}(\.\d+)?([eE]\+?\d\d?)?",
}
_LIKE_A_ROW = re.compile(r'(^|[,;\t])\s*"?\w+bench"?\s*[,;\t].*\d')
# How the last cell ends, in each kind of file that we write.
_WHOLE_ROW = re.compile(r'(\.\d|abel|linux|emulation|KVM)"?$')


@dataclass
class Log:
    # Operations a second on all cores together, by the number of cores.
    rates: dict[Series, dict[int, float]] = field(default_factory=dict)
    machines: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def parse(data: bytes) -> Log:
    """A mode that is measured again goes on as another, such as "anyfd, run 2"."""
    reader = _Reader()
    *lines, last = plain_text(data).split("\n")
    for number, line in enumerate(lines, 1):
        if not reader.read(line.strip()) and _LIKE_A_ROW.search(line):
            reader.log.problems.append(f"line {number} is left out as unreadable: {line[:100]}")
    is_whole = _WHOLE_ROW.search(last) and reader.read(last)
    if reader.cut_short or reader.in_sweep or (not is_whole and re.match(r"\w+,", last)):
        reader.log.problems.append("it is cut short, so only the finished rows are drawn")
    return reader.log


def _kernel_named(text: str) -> Kernel | None:
    """From a kernel's name, or from what `uname -sr` says."""
    name = "abel" if text.endswith("-abel") else text.partition(" ")[0].lower()
    return next((kernel for kernel in KERNELS if kernel == name), None)


class _Reader:
    def __init__(self) -> None:
        self.log = Log()
        self.in_sweep = self.cut_short = False
        self._sweep_kernel = ""
        self._separator = ","
        self._columns: list[str] = []
        self._runs: dict[Series, int] = {}

    def read(self, line: str) -> bool:
        """Says whether the line meant anything."""
        if remark := _REMARK.search(line):
            self._remark(remark[1], remark[2])
            return True
        return self._header(line) or self._row(line)

    def _remark(self, kind: str, text: str) -> None:
        if kind == "kernel: ":
            self.cut_short |= self.in_sweep
            self._sweep_kernel, self.in_sweep = text, True
        elif kind == "machine: ":
            self.log.machines.append(text)
        else:
            self._sweep_kernel, self.in_sweep = "", False
            self.log.problems += [text.removeprefix(", but ")] if text else []

    def _header(self, line: str) -> bool:
        # A prompt, or a byte order mark, may come before the first name.
        cells = (cell.strip('" ').lower() for cell in _SEPARATOR.split(line))
        columns = [re.split(r"\W", cell)[-1] for cell in cells]
        if not _SHAPES.keys() <= set(columns):
            return False
        self._columns, self._separator = columns, _SEPARATOR.findall(line)[-1]
        return True

    def _row(self, line: str) -> bool:
        if len(line) > csv.field_size_limit():
            return False
        cells = next(csv.reader([line], delimiter=self._separator, skipinitialspace=True))
        # Old benchmarks printed no kernel.
        columns = self._columns or GUEST_COLUMNS[: max(len(cells), len(GUEST_COLUMNS) - 1)]
        row = dict(zip(columns, map(str.strip, cells), strict=False))
        if len(cells) != len(columns) or not all(
            re.fullmatch(shape, row[name]) for name, shape in _SHAPES.items()
        ):
            return False
        kernel = _kernel_named(row.get("kernel", "")) or _kernel_named(self._sweep_kernel)
        series = kernel, row["benchmark"], row["mode"]
        self._add(series, int(row["cores"]), float(row["ops_per_sec"]))
        if "timing" in row:
            self.log.machines.append(row["timing"])
        return True

    def _add(self, series: Series, cores: int, rate: float) -> None:
        kernel, benchmark, mode = series
        while True:
            run = self._runs.setdefault(series, 1)
            key = (kernel, benchmark, f"{mode}, run {run}") if run > 1 else series
            if self.log.rates.setdefault(key, {}).setdefault(cores, rate) == rate:
                return
            self._runs[series] += 1
