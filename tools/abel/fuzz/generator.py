"""Makes programs from the grammar, and new programs from old ones. See grammar/program.txt."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from abel.base.errors import AbelError

GRAMMAR_FILES = sorted(Path(__file__).with_name("grammar").glob("*.txt"))
LINES = 30
MAXIMUM_LINES = 120
WILD_CHANCE = 0.03
SETUP_CHANCE = 0.95
FLAG_CHANCE = 0.3
# For each line, the chance that an argument is bad. It is often high, so that bad ones meet.
BAD_CHANCES = (0, 0, 0, 0, 0.1, 0.3, 0.5)

_RULE = re.compile(r"(\w+)(\?)?:(.*)")
_CHOICE = re.compile(r"<(\w+)>|\[([^]]*)]")
_TARGET = re.compile(r"->(?: [$<]\w+>?)* $")
_NESTED_CHILD = re.compile(r" (?:child|background) \$")  # they can only start a line

Lines = Sequence[str]


@dataclass(frozen=True)
class Program:
    subjects: Sequence[str]
    lines: Lines


class Generator:
    """A `portable` one makes only programs that must do the same on Abel and on Linux."""

    def __init__(self, seed: int, subjects: Sequence[str] = (), *, portable: bool = False) -> None:
        self._random = random.Random(seed)
        self._portable = portable
        self.rules: dict[str, list[str]] = defaultdict(list)
        self._bad: dict[str, list[str]] = defaultdict(list)
        self._may_be_wild: set[str] = set()
        for path in GRAMMAR_FILES:
            self._read(path)
        known = self.rules["subject"]
        if unknown := [name for name in subjects if name not in known]:
            raise AbelError(f"{unknown[0]} is not one of the subjects {', '.join(known)}")
        self._subjects = list(subjects or known)

    def _read(self, path: Path) -> None:
        name = ""
        for line in path.read_text().splitlines():
            if not line or line.startswith("#"):
                continue
            if rule := _RULE.match(line):
                name, line = rule[1], rule[3]
                if rule[2] and not self._portable:
                    self._may_be_wild.add(name)
            for each in line.strip().split(", "):
                if not (self._portable and each.startswith("!")):
                    alternative = each.removeprefix("!")
                    rules = self._bad if alternative.startswith("?") else self.rules
                    rules[name].append(alternative.removeprefix("?"))

    def _flags(self, flags: Sequence[str], bad_chance: float) -> str:
        chosen = [
            flag.lstrip("!?")
            for flag in flags
            if not (self._portable and flag.startswith("!"))
            and self._random.random() < (bad_chance if "?" in flag else FLAG_CHANCE)
        ]
        return "|".join(chosen) or "0"

    def _expand(self, text: str, subjects: Sequence[str], bad_chance: float = 0) -> str:
        def choose(found: re.Match[str]) -> str:
            name, flags = found.groups()
            if flags:
                return self._flags(flags.split(), bad_chance)
            if _TARGET.search(text, 0, found.start()):
                return self._expand(self._random.choice(self.rules[name]), subjects)
            if name == "call":
                name = self._random.choice(subjects)
            elif name in self._may_be_wild and self._random.random() < WILD_CHANCE:
                name = "wild"
            is_bad = self._bad[name] and self._random.random() < bad_chance
            if not (alternatives := (self._bad if is_bad else self.rules)[name]):
                raise AbelError(f"the grammar has no usable alternative for <{name}>")
            return self._expand(self._random.choice(alternatives), subjects, bad_chance)

        return _CHOICE.sub(choose, text)

    def _lines(self, subjects: Sequence[str], count: int) -> list[str]:
        lines: list[str] = []
        while len(lines) < count:
            line = self._expand("<line>", subjects, self._random.choice(BAD_CHANCES))
            if not _NESTED_CHILD.search(line):
                lines.append(line)
        return lines

    def _program(self, subjects: Sequence[str], lines: Lines) -> Program:
        """Starts it with the lines that make the descriptors of kinds.txt, if it uses them."""
        used = set(re.findall(r"\$\w+", " ".join(lines)))
        makers = [
            line
            for line in self.rules["on_demand"]
            if line not in lines and used & set(line.rpartition("->")[2].split())
        ]
        return Program(subjects, [*makers, *lines])

    def fresh(self, *, with_final_lines: bool = False) -> Program:
        """The final lines show the state in which a program left its files and memory."""
        count = self._random.randint(1, min(3, len(self._subjects)))
        subjects = self._random.sample(self._subjects, count)
        setup = [
            self._expand(line, subjects)
            for subject in subjects
            for line in self.rules[f"{subject}_setup"]
            if self._random.random() < SETUP_CHANCE
        ]
        final = [line for subject in subjects for line in self.rules[f"{subject}_final"]]
        lines = setup + self._lines(subjects, LINES)
        return self._program(subjects, lines + final if with_final_lines else lines)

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
        return self._program(program.subjects, lines[:MAXIMUM_LINES])

    def next(self, corpus: Sequence[Program]) -> Program:
        """Half the time, a variation on a program that reached new code."""
        if not corpus or self._random.random() < 0.5:
            return self.fresh()
        return self.mutated(self._random.choice(corpus), self._random.choice(corpus))
