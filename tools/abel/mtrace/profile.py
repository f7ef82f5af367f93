"""Adds up a window's instructions by the kernel's functions or source lines."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from abel.mtrace import count
from abel.mtrace.program import Frames, Program, own_frame

# For each way of adding up, the rows that an instruction belongs to, from the outermost.
GROUPINGS: dict[str, Callable[[Frames], list[str]]] = {
    "function": lambda frames: [frames[-1].function],
    "inlined": lambda frames: [frame.function for frame in reversed(frames)],
    "line": lambda frames: [str(own_frame(frames))],
}
SMALLEST_INLINED_SHARE = 0.005  # of the window


@dataclass
class Cost:
    instructions: int = 0
    locked: int = 0
    parts: defaultdict[str, "Cost"] = field(default_factory=lambda: defaultdict(Cost))

    def ranked(self) -> list[tuple[str, "Cost"]]:
        return sorted(self.parts.items(), key=lambda part: (-part[1].instructions, part[0]))


def costs(window: count.Window, kernel: Program, by: str) -> Cost:
    frames = kernel.frames(site.pc for site in window.sites)
    whole = Cost(window.kernel)
    for site in window.sites:
        cost = whole
        for name in GROUPINGS[by](frames[site.pc]):
            cost = cost.parts[name]
            cost.instructions += site.executions
            cost.locked += site.executions * site.is_locked
    return whole


def as_json(window: count.Window, kernel: Program, by: str, top: int) -> dict[str, object]:
    def row(name: str, cost: Cost) -> dict[str, object]:
        inlined = {"inlined": [row(*part) for part in cost.ranked()]} if by == "inlined" else {}
        return {"name": name, "instructions": cost.instructions, "locked": cost.locked, **inlined}

    ranked = costs(window, kernel, by).ranked()
    return {
        "instructions": window.instructions,
        "user": window.user,
        "kernel": window.kernel,
        "locked": window.locked,
        **({"hidden": window.hidden._asdict()} if window.hidden else {}),
        "rows": [row(*part) for part in ranked[:top]],
        "unlisted": sum(cost.instructions for _, cost in ranked[top:]),
    }


def describe(window: count.Window, kernel: Program, by: str, top: int) -> Iterator[str]:
    total = max(window.instructions, 1)

    def number(value: float) -> str:
        return f"{value / window.operations:,.1f}" if window.operations else f"{value:,}"

    def rows(name: str, cost: Cost, depth: int = 0) -> Iterator[str]:
        locked = number(cost.locked) if cost.locked else ""
        share = cost.instructions / total
        yield f"{number(cost.instructions):>14} {share:6.1%} {locked:>9}  {'  ' * depth}{name}"
        for part_name, part in cost.ranked():
            if part.instructions / total >= SMALLEST_INLINED_SHARE:
                yield from rows(part_name, part, depth + 1)

    scope = f"for each of {window.operations:,} operations" if window.operations else "in all"
    yield f"{number(window.instructions)} instructions, {number(window.locked)} locked, {scope}"
    if window.hidden:
        totals = window.hidden._asdict()
        footprint = totals.pop("footprint")
        figures = (f"{number(value)} {count.HIDDEN_NAMES[name]}" for name, value in totals.items())
        yield f"{', '.join(figures)}; a footprint of {footprint:,} lines"
    yield f"{'instructions':>14} {'share':>6} {'locked':>9}"
    ranked = costs(window, kernel, by).ranked()
    for name, cost in ranked[:top]:
        yield from rows(name, cost)
    if rest := [cost for _, cost in ranked[top:]]:
        merged = Cost(sum(cost.instructions for cost in rest), sum(cost.locked for cost in rest))
        yield from rows(f"({len(rest):,} more)", merged)
    user_locked = window.locked - sum(cost.locked for _, cost in ranked)
    yield from rows("(user mode)", Cost(window.user, user_locked))
