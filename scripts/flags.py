"""Finds out what Abel does with each flag, option, request and limit in Linux's headers.

user/flags declares the families, and tries each member in a guest. A verdict follows from the two
kernels' answers, from what Abel names as lacking, and from whether its source acts on the name.
"""

import enum
import errno
import re
import subprocess
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from abel import qemu
from abel.base import cpio
from abel.base.paths import ROOT

EXCUSES = Path(__file__).with_name("flags.toml")
BROKEN = 255  # see user/flags/main.c
STRING = r'"(?:\\.|[^"\\\n])*"'
# The errors with which a call says that it does not know a name.
UNKNOWN = {errno.EINVAL, errno.ENOTTY, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOPROTOOPT}


class Verdict(enum.Enum):
    OBEYED = "obeyed"
    HINT = "hints"
    UNIMPLEMENTED = "lacking"
    IGNORED_BY_LINUX = "ignored_by_linux"
    REFUSED_BY_LINUX = "refused_by_linux"
    UNHANDLED = "accepted, but nothing acts on it"
    UNNAMED = "refused, but not named as lacking"
    LAX = "accepted, but Linux refuses it"
    BROKEN = "its probe is broken"


FAULTS = (Verdict.UNHANDLED, Verdict.UNNAMED, Verdict.LAX, Verdict.BROKEN)


@dataclass(frozen=True)
class Family:
    id: str
    title: str
    values: Mapping[str, int]

    @property
    def calls(self) -> list[str]:
        return self.title.partition(":")[0].split()


@dataclass(frozen=True)
class Answer:
    error: int
    is_named: bool = False  # as lacking


@dataclass(frozen=True)
class Finding:
    family: Family
    name: str
    verdict: Verdict
    abel: Answer
    linux: Answer

    def __str__(self) -> str:
        abel, linux = (errno.errorcode.get(each.error, "0") for each in (self.abel, self.linux))
        return f"{self.family.title}: {self.name} is {self.verdict.value} ({abel}; Linux {linux})"


def kernel_sources() -> list[str]:
    """Each file, without its comments."""
    paths = [path for top in ("kernel", "vm", "fs") for path in (ROOT / top).rglob("*.[ch][ch]")]
    return [re.sub(f"({STRING})|//.*", r"\1", path.read_text()) for path in sorted(paths)]


def names_acted_on(source: str) -> set[str]:
    """It is no action to define a name, to let it past a check, or to give it an empty case."""
    idle = [
        STRING,
        r"\b[A-Z_0-9]+ = \w+[,;]",
        r"& ~\([\w\s|]*\)(?=[^;{]*\)\s*\{?\s*return (?:Error|UNIMPLEMENTED))",
        r"& ~\w+(?=[^;{]*\)\s*\{?\s*return (?:Error|UNIMPLEMENTED))",
        r"(?:case \w+:\s*)+(?:return (?:0|\{\})|break);",
    ]
    masks = set(re.findall(r"& ~(k\w+)", source))
    source = re.sub("|".join(idle), "", source)
    for mask in masks:
        if len(re.findall(rf"\b{mask}\b", source)) == 1:
            source = re.sub(rf"\b{mask} =[^;]*;", "", source)
    return set(re.findall(r"\b[A-Z_][A-Z0-9_]+\b", source))


def _compile(source: str, *options: str) -> str:
    command = ["musl-gcc", "-D_GNU_SOURCE", "-w", f"-I{ROOT}/user", *options, "-xc", "-", "-o-"]
    command += ["-idirafter", "/usr/include/x86_64-linux-gnu", "-idirafter", "/usr/include"]
    return subprocess.check_output(command, input=source, text=True)


@cache
def _constants(headers: str, pattern: str) -> dict[str, int]:
    includes = "".join(f"#include <{header}>\n" for header in headers.split())
    text = _compile(includes, "-E", "-dD", "-P")
    defined = re.findall(r"^(?:#define (\w+) \S|\s*(\w+)\s*[=,])", text, re.MULTILINE)
    names = sorted({name for name in map("".join, defined) if re.fullmatch(pattern, name)})
    # The last number keeps a list of zeros from being left out.
    assembly = _compile(f"{includes}const long values[] = {{{','.join(names)}, 1}};", "-S")
    return dict(zip(names, map(int, re.findall(r"\.quad\s+(\S+)", assembly)[:-1]), strict=True))


def families() -> Iterator[Family]:
    for path in sorted((ROOT / "user/flags").glob("*.c")):
        # The preprocessor puts in the patterns that families share.
        text = _compile(re.sub("#include .*", "", path.read_text()), "-E", "-P")
        text = re.sub(r'"\s+"', "", text)
        declared = re.findall(r'FAMILY\((\w+),\s*"(.*?)",\s*"(.*?)",\s*"(.*?)"\)', text)
        for identifier, title, headers, pattern in declared:
            yield Family(identifier, title, _constants(headers, pattern))


def _answers(kernel: qemu.Kernel, probes: Sequence[tuple[Family, str]]) -> list[Answer]:
    lines = "".join(f"{family.id} {family.values[name]}\n" for family, name in probes)
    files = {"probes": cpio.file(lines.encode())}
    result = qemu.run(qemu.Machine(kernel, timeout=600), ["sh", "-c", "flag-probe <probes"], files)
    rows = map(bytes.split, result.check().stdout.splitlines())
    return [Answer(int(error), int(refusals) > 0) for error, refusals in rows]


def judge(abel: Answer, linux: Answer, is_acted_on: bool, excuse: Verdict | None) -> Verdict:
    if BROKEN in (abel.error, linux.error):
        return Verdict.BROKEN
    if abel.is_named:
        return Verdict.UNIMPLEMENTED
    if abel.error and abel.error != linux.error:
        return Verdict.UNNAMED
    if abel.error:
        return Verdict.REFUSED_BY_LINUX
    if linux.error in UNKNOWN and not excuse:
        return Verdict.LAX
    return excuse or (Verdict.OBEYED if is_acted_on else Verdict.UNHANDLED)


def excuses() -> dict[tuple[str, str], Verdict]:
    """By the family's identifier and the name."""
    return {
        (family, name): Verdict(verdict)
        for verdict, table in tomllib.loads(EXCUSES.read_text()).items()
        for family, names in table.items()
        for name in names.split()
    }


def survey() -> list[Finding]:
    """Boots each kernel once."""
    probes = [(family, name) for family in families() for name in family.values]
    acted_on = set().union(*map(names_acted_on, kernel_sources()))
    excused = excuses()
    answers = zip(probes, _answers("abel", probes), _answers("linux", probes), strict=True)
    findings = []
    for (family, name), abel, linux in answers:
        aliases = [other for other, value in family.values.items() if value == family.values[name]]
        is_acted_on = not acted_on.isdisjoint(aliases)
        verdict = judge(abel, linux, is_acted_on, excused.get((family.id, name)))
        findings.append(Finding(family, name, verdict, abel, linux))
    return findings
