"""Finds benchmark results in a CSV file, or in all that a serial console printed."""

import re
from dataclasses import dataclass, field

from abel.qemu import KERNELS, Kernel

_ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|[()].|.)|[\x00-\x08\x0b-\x1f\x7f]")
_REMARK = re.compile(r"# (kernel: |machine: |end)(.*)")
_HEADER = re.compile(r"(kernel,)?benchmark,mode,cores,[\w,]*ops_per_sec[\w,]*$")
_GUEST_COLUMNS = ["benchmark", "mode", "cores", "operations", "seconds", "ops_per_sec"]


@dataclass
class Log:
    # Operations a second on all cores together, by kernel, benchmark and mode, then by cores.
    rates: dict[tuple[Kernel, str, str], dict[int, float]] = field(default_factory=dict)
    machines: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def plain_text(data: bytes) -> str:
    """What a serial console printed, without its escape codes and carriage returns."""
    return _ESCAPE.sub("", data.decode(errors="replace"))


def parse(data: bytes) -> Log:
    """Rows that name no kernel are taken for Abel's. A later row replaces an earlier one."""
    log = Log()
    kernel, columns, in_sweep, cut_short = "abel", _GUEST_COLUMNS, False, False
    *lines, unfinished = plain_text(data).split("\n")
    for line in map(str.strip, lines):
        if header := _HEADER.search(line):
            columns = header[0].split(",")
        elif remark := _REMARK.search(line):
            kind, text = remark.groups()
            if kind == "kernel: ":
                kernel, cut_short, in_sweep = (
                    text.split(" ")[0].lower(),
                    cut_short or in_sweep,
                    True,
                )
            elif kind == "machine: ":
                log.machines.append(text)
            else:
                in_sweep = False
                log.problems += [text.removeprefix(", but ")] if text else []
        elif len(cells := line.split(",")) == len(columns):
            _add_row(log, {"kernel": kernel, **dict(zip(columns, cells, strict=True))})
    if cut_short or in_sweep or re.match(r"\w+,", unfinished):
        log.problems.append("it is cut short, so only the finished rows are drawn")
    return log


def _add_row(log: Log, row: dict[str, str]) -> None:
    kernel = next((name for name in KERNELS if name == row["kernel"]), None)
    shapes = {"benchmark": r"\w+", "mode": r"[\w-]+", "cores": r"[1-9]\d{0,5}"}
    shapes["ops_per_sec"] = r"\d{1,18}(\.\d+)?"
    if kernel and all(re.fullmatch(shape, row[name]) for name, shape in shapes.items()):
        curve = log.rates.setdefault((kernel, row["benchmark"], row["mode"]), {})
        curve[int(row["cores"])] = float(row["ops_per_sec"])
        if "timing" in row:
            log.machines.append(row["timing"])
