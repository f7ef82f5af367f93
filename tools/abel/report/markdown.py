"""Cells and tables in Markdown. A figure that is NaN has not been measured."""

import math
from collections.abc import Iterable, Iterator, Sequence
from statistics import geometric_mean
from typing import SupportsFloat

ABSENT = "-"


def cell(figure: SupportsFloat, form: str = ",.0f") -> str:
    return ABSENT if math.isnan(figure) else format(float(figure), form)


def ratio(figure: SupportsFloat) -> str:
    return cell(figure, ".2f")


def beside(abel: SupportsFloat, linux: SupportsFloat, form: str = ",.0f") -> list[str]:
    """Both figures, and Abel's as a share of Linux's."""
    return [cell(abel, form), cell(linux, form), ratio(float(abel) / (float(linux) or math.nan))]


def mean(ratios: Iterable[float]) -> float:
    return geometric_mean(list(ratios) or [math.nan])


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def table(
    labels: Sequence[str], figures: Sequence[str], rows: Iterable[Sequence[str]], last: str = ""
) -> Iterator[str]:
    """`labels` head the first columns, `figures` those on the right, and `last` a remark."""
    remark = [last] * bool(last)
    rule = [*["---"] * len(labels), *["---:"] * len(figures), *["---"] * len(remark)]
    for row in ([*labels, *figures, *remark], rule, *rows):
        yield f"| {' | '.join(row)} |"
