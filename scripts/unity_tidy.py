"""Runs clang-tidy on C++ sources that are joined into a few translation units, as in a unity build.

Usage: unity_tidy.py CHECKS FLAGS SOURCE...

CHECKS amends the list in .clang-tidy, and FLAGS holds the compiler's flags.

Nine tenths of the time for one source goes to its headers, which a unit examines only once. The
sources are pasted into the unit, not included, because some checks look at the main file alone.
Sources that do not compile together, since their private names clash, go into separate units.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CONFIGURATION = Path(__file__).resolve().parents[1] / ".clang-tidy"
SOURCES_PER_UNIT = 64
# clang-tidy refuses to run no check, so this leaves it one that costs nothing.
COMPILE_ONLY = "-*,readability-duplicate-include"
# A change to any macro makes readability-duplicate-include forget what has been included.
SEPARATOR = "#undef NO_SUCH_MACRO"
# Another source's use of the same name would hide that such a declaration is unused.
USING_DECLARATION = re.compile(r"^\s*using (?!namespace |enum )[^=;]*;", re.MULTILINE)


@dataclass(frozen=True)
class Tidy:
    checks: str
    flags: Sequence[str]

    def run(self, sources: Sequence[Path], checks: str) -> str:
        """The complaints about one unit, with each place given in the source that it came from."""
        lines, places = [], []
        for source in sources:
            text = [*source.read_text().split("\n"), SEPARATOR]
            lines += text
            places += [f"{source}:{number + 1}" for number in range(len(text))]
        with tempfile.NamedTemporaryFile("w", suffix=".cc") as unit:
            print(*lines, sep="\n", file=unit, flush=True)
            command = ["clang-tidy-19", "--quiet", f"--config-file={CONFIGURATION}"]
            command += [f"--checks={checks}", unit.name, "--", *self.flags, "-ferror-limit=0"]
            result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode == 0:
            return ""
        report = result.stdout or f"clang-tidy's status was {result.returncode}\n{result.stderr}"
        report = re.sub(r"(?m)^ *\d* \|", "  |", report)  # the margins number the unit's lines
        return re.sub(rf"{re.escape(unit.name)}:(\d+)", lambda at: places[int(at[1]) - 1], report)

    def units(self, sources: Sequence[Path]) -> Iterator[Sequence[Path]]:
        """Divides the sources into lists that compile together, or that hold only one."""
        if len(sources) == 1 or not (errors := self.run(sources, COMPILE_ONLY)):
            yield sources
            return
        blamed = re.findall(r"^(.*?):\d+:\d+: error: ", errors, re.MULTILINE)
        apart = [source for source in sources if str(source) in blamed]
        if len(apart) in (0, len(sources)):
            apart = list(sources[len(sources) // 2 :])
        yield from self.units([source for source in sources if source not in apart])
        yield from self.units(apart)

    def check(self, sources: Sequence[Path]) -> str:
        return "".join(self.run(unit, self.checks) for unit in self.units(sources))


def batches(sources: Sequence[Path]) -> list[list[Path]]:
    alone = [source for source in sources if USING_DECLARATION.search(source.read_text())]
    rest = [source for source in sources if source not in alone]
    starts = range(0, len(rest), SOURCES_PER_UNIT)
    return [rest[at : at + SOURCES_PER_UNIT] for at in starts] + [[source] for source in alone]


def main(checks: str, flags: str, *sources: str) -> int:
    tidy = Tidy(checks, flags.split())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        report = "".join(pool.map(tidy.check, batches(sorted(map(Path, sources)))))
    print(report, end="")
    return int(bool(report))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
