"""What each call of a program did on one kernel, as user/fuzz/outcomes.c prints it."""

import errno
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

BUFFER_SIZE = 0x4000
STRUCTURE_SIZE = 256
TICK_SIGNAL = 60
_STATUS_FIELDS = ("st_nlink", "st_mode", "st_uid", "st_gid", "st_size")

Position = tuple[int, int]  # a line, and a call in it


@dataclass(frozen=True)
class Outcome:
    result: int = 0  # or minus the error number
    digest: int = 0  # of the output
    delay: int = 0  # the lines that began while a call in the background was blocked
    signals: int = 0  # a mask of those that were caught
    lacking: bool = field(default=False, compare=False)
    discarding: bool = field(default=False, compare=False)  # Linux may have thrown input away
    words: Mapping[int, int] = field(default_factory=dict, compare=False)  # the output's start

    @property
    def failed(self) -> bool:
        return self.result < 0


Run = Mapping[Position, Outcome]


def parse(row: str) -> Run:
    run = {}
    for text in row.split()[1:]:
        fields, *pairs = text.split(";")
        numbers = [*map(int, fields.split(",")), *[0] * 7]
        line, result, digest, index, delay, signals, lacking, discarding = numbers[:8]
        words = {int(at, 16): int(word, 16) for at, word in (pair.split("=") for pair in pairs)}
        run[line, index] = Outcome(
            result, digest, delay, signals, bool(lacking), bool(discarding), words
        )
    return run


def without_slowness(run: Run) -> Run:
    """A call that was not interrupted did not block, however long a disk made it take."""
    tick = 1 << TICK_SIGNAL - 1
    return {
        at: each if each.result == -errno.EINTR else replace(each, signals=each.signals & ~tick)
        for at, each in run.items()
    }


def describe(call: str, outcome: Outcome | None) -> str:
    """All but the output."""
    if outcome is None:
        return "no return"
    result = outcome.result
    if outcome.failed and call.startswith(("load", "store")):
        text = f"signal {-result}"
    else:
        text = errno.errorcode.get(-result) or (hex(result) if result > 1 << 32 else str(result))
    for number in range(1, 65):
        if outcome.signals >> (number - 1) & 1:
            text += " (blocks)" if number == TICK_SIGNAL else f" (signal {number})"
    return text + " (lacking)" * outcome.lacking + f" ({outcome.delay} later)" * bool(outcome.delay)


def _name_of(place: int) -> str:
    buffer, offset = divmod(place, BUFFER_SIZE)
    if buffer == 0:
        return f"OUT+{offset}"
    if buffer == 1:
        return f"bits flipped at {offset % STRUCTURE_SIZE} of {{}} {offset // STRUCTURE_SIZE + 1}"
    return _STATUS_FIELDS[offset]


def contrast(abel: Outcome, linux: Outcome) -> list[str]:
    """The words of output that differ, if fuzz-run was asked for them."""
    return [
        f"{_name_of(place)}: {ours:#x} on Abel, {theirs:#x} on Linux"
        for place in sorted({*abel.words, *linux.words})
        if (ours := abel.words.get(place, 0)) != (theirs := linux.words.get(place, 0))
    ]
