"""Reads the samples that `kstat profile` printed, and draws them as a flame graph."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape

from abel.base.console import plain_text
from abel.base.errors import AbelError

WIDTH, MARGIN, HEADING, ROW, CHARACTER = 1200, 10, 34, 17, 7.3  # in pixels
NARROWEST = 0.3
USER_MODE = "[user]"
_STACK = re.compile(r"([^\s;]+(?:;[^;]+){1,64}) ([1-9]\d{0,15})")


@dataclass
class Frame:
    samples: int = 0
    callees: defaultdict[str, "Frame"] = field(default_factory=lambda: defaultdict(Frame))

    def add(self, stack: list[str], samples: int) -> None:
        self.samples += samples
        if stack:
            self.callees[stack[0]].add(stack[1:], samples)

    def height(self) -> int:
        return 1 + max((callee.height() for callee in self.callees.values()), default=0)


def parse(log: bytes) -> tuple[Frame, bool]:
    """The last profile in a log, and whether it is whole."""
    _, found, rest = plain_text(log).rpartition("# profile at ")
    if not found:
        raise AbelError("the log holds no profile: run the command under `kstat profile`")
    profile, ended, _ = rest.partition("# end of profile")
    root = Frame()
    for line in profile.split("\n")[1:-1]:
        if stack := _STACK.fullmatch(line):
            root.add(stack[1].split(";"), int(stack[2]))
    if root.samples == 0:
        raise AbelError("the profile has no samples: run something that takes longer")
    return root, bool(ended)


def svg(root: Frame) -> str:
    height = HEADING + root.height() * ROW + MARGIN
    scale = (WIDTH - 2 * MARGIN) / root.samples

    def boxes(name: str, frame: Frame, left: float, level: int) -> Iterator[str]:
        width, top = frame.samples * scale, height - MARGIN - (level + 1) * ROW
        if width < NARROWEST:
            return
        room = int((width - 6) / CHARACTER)
        label = name if len(name) <= room else f"{name[: room - 1]}…" if room > 2 else ""
        share = f"{frame.samples:,} samples, {frame.samples / root.samples:.1%}"
        yield (
            f"<g><title>{escape(name)}: {share}</title>"
            f'<rect x="{left:.1f}" y="{top}" width="{width:.1f}" height="{ROW - 1}" rx="2" '
            f'fill="{_colour(name, level)}"/>'
            f'<text x="{left + 3:.1f}" y="{top + ROW - 5}">{escape(label)}</text></g>'
        )
        for callee_name, callee in sorted(frame.callees.items()):
            yield from boxes(callee_name, callee, left, level + 1)
            left += callee.samples * scale

    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            f'viewBox="0 0 {WIDTH} {height}" font-family="monospace" font-size="12">',
            "<style>g:hover rect { stroke: black }</style>",
            '<rect width="100%" height="100%" fill="white"/>',
            f'<text x="{MARGIN}" y="22" font-size="15">{root.samples:,} samples of busy cores: '
            "tasks in grey, user mode in blue, the kernel above</text>",
            *boxes("all", root, MARGIN, 0),
            "</svg>\n",
        ]
    )


def _colour(name: str, level: int) -> str:
    if level < 2:
        return "#d4d4d4"
    if name == USER_MODE:
        return "#9ecae9"
    return f"#f5{140 + zlib.crc32(name.encode()) % 80:02x}6e"
