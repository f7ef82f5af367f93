"""Replaces the names in programs by numbers, for fuzz-run. The C compiler knows the numbers."""

import re
import subprocess
from collections.abc import Iterable, Sequence

from abel.errors import AbelError
from abel.fuzz.generator import Lines
from abel.paths import ROOT

_KEYWORDS = {"race", "child", "i16", "i32"}
_WORD = re.compile(r'"[^"]*"|\$\w+|\b[A-Za-z_]\w*')
_COMPILER = [
    *("musl-gcc", "-D_GNU_SOURCE", f"-I{ROOT}/libc/include", f"-I{ROOT}/user", "-w"),
    *("-idirafter", "/usr/include/x86_64-linux-gnu", "-idirafter", "/usr/include"),
    *("-include", "fuzz/names.h", "-S", "-x", "c", "-", "-o", "-"),
]


def _numbers_of(names: Sequence[str]) -> dict[str, str]:
    """Names in lower case are calls."""
    macros = ",".join(f"SYS_{name}" if name.islower() else name for name in names)
    # The last number keeps a list of zeros from being left out.
    source = f"const long numbers[] = {{{macros}, 1}};"
    result = subprocess.run(_COMPILER, input=source, capture_output=True, text=True)
    if result.returncode != 0:
        unknown = re.findall(r"(?:SYS_)?(\w+)\W undeclared", result.stderr)
        raise AbelError(f"a program has unknown names: {', '.join(unknown) or result.stderr}")
    return dict(zip(names, re.findall(r"\.quad\s+(\S+)", result.stdout)[:-1], strict=True))


def to_text(programs: Iterable[Lines]) -> str:
    """An empty line ends each program."""
    return "".join("\n".join(lines) + "\n\n" for lines in programs)


def from_text(text: str) -> list[Lines]:
    """Leaves out comments."""
    paragraphs = re.sub(r"(?m)^#.*\n?", "", text).split("\n\n")
    return [paragraph.strip().splitlines() for paragraph in paragraphs if paragraph.strip()]


def encode(programs: Iterable[Lines]) -> bytes:
    text = to_text(programs)
    words = sorted({word for word in _WORD.findall(text) if word[0] != '"'} - _KEYWORDS)
    variables = [word for word in words if word[0] == "$"]
    numbers = _numbers_of([word for word in words if word[0] != "$"])
    numbers |= {variable: f"${index}" for index, variable in enumerate(variables)}
    return _WORD.sub(lambda word: numbers.get(word[0], word[0]), text).encode()
