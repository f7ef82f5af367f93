"""Rewrites what lies between the markers in the manual's pages, and draws its pictures."""

import re
from collections.abc import Iterator
from pathlib import Path

from abel.base.errors import AbelError
from abel.figures import parts  # noqa: F401, since importing them fills the catalog
from abel.figures.catalog import BLOCKS, PICTURES
from abel.figures.results import Results

MARKED = re.compile(r"(?ms)^<!-- figures: (\S+) -->\n.*?^<!-- end -->$")


def pages_of(root: Path) -> list[Path]:
    return [root / "README.md", *sorted(root.glob("docs/**/*.md"))]


def rewritten(text: str, data: Path) -> str:
    def fill(found: re.Match[str]) -> str:
        if found[1] not in BLOCKS:
            raise AbelError(f"a page asks for the figures {found[1]}, which no part makes")
        results = Results(data)
        lines = list(BLOCKS[found[1]](results))
        if results.missing:
            wanted = " ".join(results.missing)
            lines += ["", f"Some are not yet measured on this kernel: `./abel figures {wanted}`."]
        return "\n".join([f"<!-- figures: {found[1]} -->", *lines, "", "<!-- end -->"])

    return MARKED.sub(fill, text)


def publish(root: Path, data: Path) -> Iterator[Path]:
    """Gives each page that has changed."""
    data.mkdir(parents=True, exist_ok=True)
    for name, draw in PICTURES.items():
        draw(Results(data), data.parent / f"{name}.svg")
    for page in pages_of(root):
        old = page.read_text(encoding="utf-8")
        if (new := rewritten(old, data)) != old:
            page.write_text(new, encoding="utf-8")
            yield page
