"""Tables of figures, on the terminal and as CSV."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

# Wide enough that no figure is ever cut short; a narrow terminal wraps the lines instead.
WIDTH = 140


def plain_table(title: str, *labels: str) -> Table:
    return Table(
        *labels,
        title=title,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        padding=(0, 0, 0, 1),
        pad_edge=False,
    )


def show(
    title: str, labels: Sequence[str], figures: Sequence[str], rows: Iterable[Sequence[str]]
) -> None:
    """`labels` head the first columns, and `figures` the rest, which are aligned on the right."""
    table = plain_table(title, *labels)
    for heading in figures:
        table.add_column(heading, justify="right")
    for row in rows:
        table.add_row(*row)
    Console(width=WIDTH, highlight=False).print(table, "")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([columns, *rows])
