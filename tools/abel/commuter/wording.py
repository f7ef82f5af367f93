"""Puts commutativity conditions into words."""

import re
from collections import Counter
from collections.abc import Sequence
from string import ascii_uppercase

from abel.commuter.analyzer import parameters
from abel.commuter.conditions import Conditions, Conjunction
from abel.commuter.model import CHOICE_MARK, Model
from abel.commuter.symbolic.terms import Term, variables_in

# A field that is looked up in, as in processes[pid1].descriptors[fd1], or an entry whose key is a
# field, as in inodes[A.inum].
_LONG_PLACE = re.compile(r"(?<![\w.])\w+(?:\[\w+\]\.\w+\[\w+\]|\[[A-Z]\.\w+\])")
FEWEST_USES_TO_ABBREVIATE = 3


def describe(model: type[Model], names: Sequence[str], found: Conditions) -> str:
    calls = " and ".join(
        f"{name}({', '.join(f'{key}{number}' for key in parameters(getattr(model, name)))})"
        for number, name in enumerate(names, 1)
    )
    if found.alternatives:
        alternatives = "\n".join(f"  - {_alternative(parts)}" for parts in found.alternatives)
        verdict = f"commute if any of these holds:\n{_abbreviated(alternatives)}"
    else:
        verdict = "commute on no path that was decided." if found.undecided else "never commute."
    return "\n".join(
        [
            f"{calls} {verdict}",
            f"Paths explored: {found.paths}. Undecided: {len(found.undecided)}.",
            *(f"  - {reason}" for reason in found.undecided),
        ]
    )


def _alternative(parts: Conjunction) -> str:
    """The state and arguments, then whatever the implementation has to choose."""
    given, alike, chosen = [], [], []
    for part in parts:
        if name := _repeated_choice(part):
            alike.append(name)
        elif any(unknown.op.startswith(CHOICE_MARK) for unknown in variables_in(part)):
            chosen.append(str(part))
        else:
            given.append(f"({part})" if part.op == "or" else str(part))
    if alike:
        chosen.append(f"{', '.join(dict.fromkeys(alike))} alike in each order")
    choosing = f"\n      choosing {' and '.join(chosen)}" if chosen else ""
    return (" and ".join(given) or "always") + choosing


def _repeated_choice(part: Term) -> str | None:
    """The name of a choice, if all that `part` asks is to make it the same way again."""
    names = {str(side).rstrip("'") for side in part.args}
    is_repeat = part.op == "==" and len(names) == 1 and min(names).startswith(CHOICE_MARK)
    return min(names) if is_repeat else None


def _abbreviated(text: str) -> str:
    definitions = []
    for letter in ascii_uppercase:
        commonest = Counter(_LONG_PLACE.findall(text)).most_common(1)
        if not commonest or commonest[0][1] < FEWEST_USES_TO_ABBREVIATE:
            break
        place = commonest[0][0]
        text = re.sub(rf"(?<![\w.]){re.escape(place)}", letter, text)
        definitions.append(f"  {letter} = {place}")
    return "\n".join([text, "where", *definitions]) if definitions else text
