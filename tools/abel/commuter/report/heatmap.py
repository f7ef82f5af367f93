"""Figure 6 of the paper: for each pair of calls, how many tests are not conflict-free."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from abel.commuter.results import Results, Row, Score
from abel.commuter.suites import Suite
from abel.qemu import KERNEL_NAMES
from abel.report import plot

CLEAN = "#d5e8f4"
SHADES = LinearSegmentedColormap.from_list("conflicts", ["#fdebd3", "#d55e00"])
INCHES_PER_CELL = 0.33
TITLES = {"paper": "the paper's rules", "strict": "strict rules"}


def draw(path: Path, results: Results, suite: Suite, rules: str) -> None:
    pairs = [cell.pair for cell in results.cells if cell.suite == suite]
    across, down = (
        [call for call in suite.model.calls() if any(pair[side] == call for pair in pairs)]
        for side in (0, 1)
    )
    width = max(INCHES_PER_CELL * len(across) + 1.2, 4.5) * len(results.kernels) + 1
    figure = Figure(figsize=(width, INCHES_PER_CELL * len(down) + 2.2), layout="constrained")
    figure.suptitle(f"{suite.title}, under {TITLES[rules]}", fontweight="bold")
    figure.supxlabel(
        f"Counted under emulation, {results.setting}. A blue cell has no conflict.",
        fontsize=8,
        color="#555555",
    )
    panels = figure.subplots(1, len(results.kernels), squeeze=False)[0]
    for axes, (kernel, found) in zip(panels, results.kernels.items(), strict=True):
        score = Score.of(found.of(suite))
        axes.set_title(
            f"{KERNEL_NAMES[kernel]}: {score.conflict_free[rules]:,} of {score.tests:,} "
            f"conflict-free ({score.percentage(rules)})",
            fontsize=10,
        )
        _draw_cells(axes, found.of(suite), across, down, rules)
    scale = ScalarMappable(Normalize(0, 1), SHADES)
    label = "tests that conflict"
    figure.colorbar(scale, ax=panels, shrink=0.6, label=label, format=PercentFormatter(1))
    plot.save(figure, path)


def _draw_cells(
    axes: Axes, rows: Sequence[Row], across: list[str], down: list[str], rules: str
) -> None:
    for row in rows:
        score = Score.of([row])
        missed = score.tests - score.conflict_free[rules]
        x, y = across.index(row.cell.pair[0]), down.index(row.cell.pair[1])
        colour = SHADES(missed / score.tests) if missed else CLEAN
        axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=colour, edgecolor="white"))
        if missed:
            axes.text(x, y, str(missed), ha="center", va="center", fontsize=7)
    axes.set(xlim=(-0.5, len(across) - 0.5), ylim=(len(down) - 0.5, -0.5), aspect="equal")
    axes.set_xticks(range(len(across)), across, rotation=90)
    axes.set_yticks(range(len(down)), down)
    axes.tick_params(length=0, labelsize=9)
    axes.spines[:].set_visible(False)
