"""Replaces the names in programs by numbers, for fuzz-run. The C compiler knows the numbers."""

import re
import subprocess
from collections.abc import Iterable, Sequence

from abel.base.errors import AbelError
from abel.base.paths import ROOT
from abel.fuzz.generator import Lines

_KEYWORDS = {"race", "child", "background", "i16", "i32", "PORT"}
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


def calls_in(line: str) -> list[str]:
    return re.sub(r"^(?:child|background) \$\w+ ", "", line).replace("~", "").split(" ; ")


def _first_port(program: int) -> int:
    """In network order. It and the next three are ports that no earlier program has used."""
    return (program & 0xFF) << 8 | 0x30 + 4 * (program >> 8 & 0xF)


def encode(programs: Iterable[Lines]) -> bytes:
    texts = [to_text([lines]) for lines in programs]
    words = {word for text in texts for word in _WORD.findall(text) if word[0] not in '"$'}
    numbers = _numbers_of(sorted(words - _KEYWORDS))

    def encode_one(index: int, text: str) -> str:
        variables = dict.fromkeys(re.findall(r"\$\w+", text))
        own = {name: f"${number}" for number, name in enumerate(variables)}
        own["PORT"] = str(_first_port(index))
        return _WORD.sub(lambda word: numbers.get(word[0]) or own.get(word[0], word[0]), text)

    return "".join(encode_one(*each) for each in enumerate(texts)).encode()
