"""The links that update-alternatives would make, such as `cc`, read from maintainer scripts."""

import re
import shlex
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

_COMMAND = re.compile(r"^[^#\n]*?\bupdate-alternatives\s(.*)", re.MULTILINE)
_PLAIN_PATH = re.compile(r"/[^$`]+")


@dataclass(frozen=True)
class _Choice:
    name: str
    priority: int
    links: dict[str, str]  # the first is the main one


def links(scripts: Iterable[str], shipped: Container[str]) -> dict[str, str]:
    """Each link's target, which is one of the `shipped` paths. What a script computes is missed."""
    choices = [choice for script in scripts for choice in _choices(script)]
    usable = [choice for choice in choices if next(iter(choice.links.values())) in shipped]
    best = {choice.name: choice for choice in sorted(usable, key=lambda choice: choice.priority)}
    return {
        link: target
        for choice in best.values()
        for link, target in choice.links.items()
        if target in shipped and _PLAIN_PATH.fullmatch(link)
    }


def _choices(script: str) -> Iterator[_Choice]:
    for arguments in _COMMAND.findall(script.replace("\\\n", " ")):
        with suppress(ValueError):  # any other use of the command
            lexer = shlex.shlex(arguments, posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            words = list(lexer)
            link, name, target, priority, *rest = words[words.index("--install") + 1 :]
            found = {link: target}
            while rest[:1] == ["--slave"]:
                _, link, _, target, *rest = rest
                found[link] = target
            yield _Choice(name, int(priority), found)
