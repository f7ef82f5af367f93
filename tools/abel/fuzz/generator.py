"""Makes programs from the grammar, and new programs from old ones. See grammar/program.txt."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

GRAMMAR_FILES = sorted(Path(__file__).with_name("grammar").glob("*.txt"))
LINES = 30
MAXIMUM_LINES = 120
WILD_CHANCE = 0.03
SETUP_CHANCE = 0.95
FLAG_CHANCE = 0.3

_RULE = re.compile(r"(\w+)(\?)?:(.*)")
_CHOICE = re.compile(r"<(\w+)>|\[([^]]*)]")

Lines = Sequence[str]


@dataclass(frozen=True)
class Program:
    subjects: Sequence[str]
    lines: Lines


class Generator:
    """A `portable` one makes only programs that must do the same on Abel and on Linux."""

    def __init__(self, seed: int, *, portable: bool = False) -> None:
        self._random = random.Random(seed)
        self._portable = portable
        self._rules: dict[str, list[str]] = defaultdict(list)
        self._may_be_wild: set[str] = set()
        for path in GRAMMAR_FILES:
            self._read(path)

    def _read(self, path: Path) -> None:
        name = ""
        for line in path.read_text().splitlines():
            if not line or line.startswith("#"):
                continue
            if rule := _RULE.match(line):
                name, line = rule[1], rule[3]
                if rule[2] and not self._portable:
                    self._may_be_wild.add(name)
            self._rules[name] += [
                alternative.removeprefix("!")
                for alternative in line.strip().split(", ")
                if not (self._portable and alternative.startswith("!"))
            ]

    @property
    def final_lines(self) -> Lines:
        """Calls that show the state in which a program left its files and memory."""
        return self._rules["final"]

    def _expand(self, text: str, subjects: Sequence[str]) -> str:
        def choose(found: re.Match[str]) -> str:
            name, flags = found.groups()
            if flags:
                chosen = [flag for flag in flags.split() if self._random.random() < FLAG_CHANCE]
                return "|".join(chosen) or "0"
            if name == "call":
                name = self._random.choice(subjects)
            elif name in self._may_be_wild and self._random.random() < WILD_CHANCE:
                name = "wild"
            return self._expand(self._random.choice(self._rules[name]), subjects)

        return _CHOICE.sub(choose, text)

    def _lines(self, subjects: Sequence[str], count: int) -> list[str]:
        return [self._expand("<line>", subjects) for _ in range(count)]

    def fresh(self) -> Program:
        subjects = self._random.sample(self._rules["subject"], self._random.randint(1, 3))
        setup = [
            self._expand(line, subjects)
            for subject in subjects
            for line in self._rules[f"{subject}_setup"]
            if self._random.random() < SETUP_CHANCE
        ]
        return Program(subjects, setup + self._lines(subjects, LINES))

    def mutated(self, program: Program, other: Program) -> Program:
        """Replaces a few short runs of lines, with new ones or with some of `other`'s."""
        lines = list(program.lines)
        for _ in range(self._random.randint(1, 6)):
            at, count = self._random.randint(0, len(lines)), self._random.randint(1, 4)
            if self._random.random() < 0.25:
                new = self._random.choices(other.lines, k=count)
            else:
                new = self._lines(program.subjects, count)
            lines[at : at + self._random.randint(0, 2)] = new
        return Program(program.subjects, lines[:MAXIMUM_LINES])

    def next(self, corpus: Sequence[Program]) -> Program:
        """Half the time, a variation on a program that reached new code."""
        if not corpus or self._random.random() < 0.5:
            return self.fresh()
        return self.mutated(self._random.choice(corpus), self._random.choice(corpus))
