"""Figure 6 of the paper: for each pair of calls, how many tests are not conflict-free."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from abel.commuter.results import Results, Row, Score, percentage
from abel.commuter.suites import Suite
from abel.qemu import KERNEL_NAMES
from abel.report import plot

CLEAN = "#d5e8f4"
SHADES = LinearSegmentedColormap.from_list("conflicts", ["#fdebd3", "#d55e00"])
INCHES_PER_CELL = 0.33
TITLES = {"paper": "the paper's rules", "strict": "strict rules"}


class Counts(NamedTuple):
    missed: int
    tests: int


Panel = Mapping[tuple[str, ...], Counts]  # by the pair of calls


def panel_of(rows: Sequence[Row], rules: str) -> Panel:
    scores = {row.cell.pair: Score.of([row]) for row in rows}
    return {
        pair: Counts(score.tests - score.conflict_free[rules], score.tests)
        for pair, score in scores.items()
    }


def draw(path: Path, results: Results, suite: Suite, rules: str) -> None:
    panels = {
        KERNEL_NAMES[kernel]: panel_of(found.of(suite), rules)
        for kernel, found in results.kernels.items()
    }
    draw_panels(path, panels, suite, rules, str(results.setting))


def draw_panels(
    path: Path, panels: Mapping[str, Panel], suite: Suite, rules: str, setting: str
) -> None:
    pairs = [pair for panel in panels.values() for pair in panel]
    across, down = (
        [call for call in suite.model.calls() if any(pair[side] == call for pair in pairs)]
        for side in (0, 1)
    )
    width = max(INCHES_PER_CELL * len(across) + 1.2, 4.5) * len(panels) + 1
    figure = Figure(figsize=(width, INCHES_PER_CELL * len(down) + 2.2), layout="constrained")
    figure.suptitle(f"{suite.title}, under {TITLES[rules]}", fontweight="bold")
    note = f"Counted under emulation, {setting}. A blue cell has no conflict."
    figure.supxlabel(note, fontsize=8, color="#555555")
    row = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (name, panel) in zip(row, panels.items(), strict=True):
        tests = sum(each.tests for each in panel.values())
        free = tests - sum(each.missed for each in panel.values())
        title = f"{name}: {free:,} of {tests:,} conflict-free ({percentage(free, tests)})"
        axes.set_title(title, fontsize=10)
        _draw_cells(axes, panel, across, down)
    scale = ScalarMappable(Normalize(0, 1), SHADES)
    label = "tests that conflict"
    figure.colorbar(scale, ax=row, shrink=0.6, label=label, format=PercentFormatter(1))
    plot.save(figure, path)


def _draw_cells(axes: Axes, panel: Panel, across: list[str], down: list[str]) -> None:
    for pair, (missed, tests) in panel.items():
        x, y = across.index(pair[0]), down.index(pair[1])
        colour = SHADES(missed / tests) if missed else CLEAN
        axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=colour, edgecolor="white"))
        if missed:
            axes.text(x, y, str(missed), ha="center", va="center", fontsize=7)
    axes.set(xlim=(-0.5, len(across) - 0.5), ylim=(len(down) - 0.5, -0.5), aspect="equal")
    axes.set_xticks(range(len(across)), across, rotation=90)
    axes.set_yticks(range(len(down)), down)
    axes.tick_params(length=0, labelsize=9)
    axes.spines[:].set_visible(False)
