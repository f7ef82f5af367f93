"""Delta debugging: removing parts of a failing input for as long as it still fails."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Part = TypeVar("Part")


def shrink(
    parts: Sequence[Part],
    first_failing: Callable[[Sequence[Sequence[Part]]], Sequence[Part] | None],
) -> Sequence[Part]:
    """`first_failing` sees all candidates at once, so that it can try them in one boot."""
    size = len(parts) // 2
    while size > 0 and len(parts) > 1:
        starts = range(0, len(parts), size)
        smaller = first_failing([[*parts[:at], *parts[at + size :]] for at in starts])
        if smaller is None:
            size //= 2
        else:
            parts = smaller
            size = min(size, len(parts) // 2)
    return parts
