"""Plots that set Abel beside Linux. The suffix of the path chooses the format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator

from abel.qemu import KERNEL_NAMES, Kernel

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
MARKERS = "os^Dv*P"  # one more than the colours, so that pairs do not soon repeat
LINE_STYLES: dict[Kernel | None, str] = {"abel": "-", "linux": "--", None: ":"}
KERNEL_COLOURS: dict[Kernel, str] = {"abel": COLOURS[0], "linux": "#999999"}


@dataclass(frozen=True)
class Curve:
    kernel: Kernel | None  # if it is known
    mode: str
    points: Mapping[int, float]  # by the number of cores
    source: str = ""  # where the figures came from, if the kernel does not tell the curve apart

    @property
    def owner(self) -> str:
        if self.kernel is None:
            return self.source
        return KERNEL_NAMES[self.kernel] + (f" ({self.source})" if self.source else "")


def scaling(path: Path, title: str, unit: str, curves: Sequence[Curve], note: str) -> None:
    """As Figure 7 of the paper: with throughput per core as the unit, a level line scales.

    A mode has one colour on both kernels. `note` says how the figures were obtained.
    """
    figure, axes = _start(title, note, height=max(3.8, 1 + 0.22 * len(curves)))
    styles = list(dict.fromkeys((curve.mode, curve.source) for curve in curves))
    for curve in curves:
        style = styles.index((curve.mode, curve.source))
        colour = COLOURS[style % len(COLOURS)]
        is_peer = curve.kernel == "linux"
        axes.plot(
            *zip(*sorted(curve.points.items()), strict=True),
            label=_literal(f"{curve.owner}, {curve.mode}"),
            color=colour,
            marker=MARKERS[style % len(MARKERS)],
            markerfacecolor="white" if is_peer else colour,
            linestyle=LINE_STYLES[curve.kernel],
            linewidth=1.2 if is_peer else 2,
            clip_on=False,
        )
    highest = max(value for curve in curves for value in curve.points.values())
    axes.set(xlabel="cores", ylabel=unit, ylim=(0, highest * 1.08 or 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(axis="y", color="#e5e5e5")
    _finish(figure, axes, path)


def costs(
    path: Path, title: str, unit: str, bars: Mapping[Kernel, Mapping[str, float]], note: str
) -> None:
    """A bar for each kernel and label, on a logarithmic scale."""
    labels = list(next(iter(bars.values())))
    figure, axes = _start(title, note, height=1.4 + 0.36 * len(labels))
    thickness = 0.8 / len(bars)
    for index, (kernel, values) in enumerate(bars.items()):
        drawn = axes.barh(
            [row - 0.4 + (index + 0.5) * thickness for row in range(len(labels))],
            [values[label] for label in labels],
            height=thickness,
            color=KERNEL_COLOURS[kernel],
            label=KERNEL_NAMES[kernel],
        )
        axes.bar_label(drawn, fmt="{:,.0f}", padding=3, fontsize=8)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xscale="log", xlabel=f"{unit} (logarithmic)", ylim=(len(labels) - 0.5, -0.5))
    axes.margins(x=0.12)
    axes.set_xlim(left=10)
    _finish(figure, axes, path)


def ratios(path: Path, title: str, series: Mapping[str, Mapping[str, float]], note: str) -> None:
    """A dot for each series and label: Abel's cost as a share of Linux's."""
    labels = list(next(iter(series.values())))
    figure, axes = _start(title, note, height=1.6 + 0.14 * len(labels))
    for style, (name, values) in enumerate(series.items()):
        shares = [values[label] for label in labels]
        axes.scatter(shares, labels, s=16, color=COLOURS[style], marker=MARKERS[style], label=name)
    axes.axvline(1, color=KERNEL_COLOURS["linux"], label=KERNEL_NAMES["linux"])
    axes.set(xscale="log", xlabel="Abel / Linux (logarithmic)", ylim=(len(labels), -1))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.tick_params(axis="y", labelsize=7)
    axes.grid(color="#e5e5e5")
    axes.set_axisbelow(True)
    _finish(figure, axes, path)


def _literal(text: str) -> str:
    """To matplotlib, a dollar starts a formula, and a leading underscore hides a label."""
    return " " * text.startswith("_") + text.replace("$", r"\$")


def _start(title: str, note: str, height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7.5, height), layout="constrained")
    figure.supxlabel(_literal(note), fontsize=8, color="#555555")
    axes = figure.add_subplot()
    axes.set_title(title, loc="left", fontweight="bold")
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _finish(figure: Figure, axes: Axes, path: Path) -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False, handlelength=3)
    save(figure, path)


def save(figure: Figure, path: Path) -> None:
    # With no date and no random identifiers, the same figures give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "abel"}):
        figure.savefig(path, metadata={"Date": None})
