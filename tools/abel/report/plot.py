"""Plots that set Abel beside Linux. The suffix of the path chooses the format."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
SHORT_DASHES = (0, (1.3, 0.6))  # in widths of the line, so that a wide one's show in the legend
KERNEL_COLOURS: dict[Kernel, str] = {"abel": COLOURS[0], "linux": "#999999"}
LEGEND_WIDTH, NOTE_WIDTH = 44, 125  # in characters


@dataclass(frozen=True)
class Curve:
    kernel: Kernel | None  # if it is known
    mode: str
    points: Mapping[int, float]  # by the number of cores
    source: str = ""  # where the figures came from, if the kernel does not tell the curve apart
    modelled: bool = False  # to be drawn pale, under measured curves
    # The lowest and the highest run, at the points that were measured more than once.
    spread: Mapping[int, tuple[float, float]] = field(default_factory=dict)

    @property
    def owner(self) -> str:
        if self.kernel is None:
            return self.source
        return KERNEL_NAMES[self.kernel] + (f" ({self.source})" if self.source else "")

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.owner, self.mode, "modelled" * self.modelled)))


def scaling(path: Path, title: str, unit: str, curves: Sequence[Curve], note: str) -> None:
    """As Figure 7 of the paper: with throughput per core as the unit, a level line scales.

    A mode has one colour on both kernels. `note` says how the figures were obtained.
    """
    figure, axes = _start(title, note, height=max(3.8, 1 + 0.22 * len(curves)))
    styles = list(dict.fromkeys((curve.mode, curve.source) for curve in curves))
    for curve in curves:
        _draw_curve(axes, curve, styles.index((curve.mode, curve.source)))
    highest = max(
        value
        for curve in curves
        for value in (*curve.points.values(), *(high for _, high in curve.spread.values()))
    )
    axes.set(xlabel="cores", ylabel=unit, ylim=(0, highest * 1.08 or 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if highest >= 1000:  # or a half would be "500m"
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(axis="y", color="#e5e5e5")
    _finish(figure, axes, path)


def panels(path: Path, unit: str, curves: Mapping[str, Sequence[Curve]], note: str) -> None:
    """Small plots, two abreast, by their titles. Linux is grey, since it has one curve in each."""
    rows = -(-len(curves) // 2)
    figure = Figure(figsize=(9.5, 2.9 * rows + 0.3), layout="constrained")
    figure.supxlabel(_literal(note), fontsize=8, color="#555555")
    for number, (title, own) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(rows, 2, number)
        for style, curve in enumerate(own):
            is_peer = curve.kernel == "linux"
            _draw_curve(axes, curve, style, KERNEL_COLOURS["linux"] if is_peer else None)
        axes.set_title(title, loc="left", fontweight="bold", fontsize=10)
        axes.set(xlabel="cores", ylabel=unit, ylim=(0, None))
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="#e5e5e5")
        if own:
            labels = [each.owner if each.kernel == "linux" else each.label for each in own]
            axes.legend(labels, loc="upper left", frameon=False, handlelength=3, fontsize=9)
    save(figure, path)


def _draw_curve(axes: Axes, curve: Curve, style: int, colour: str | None = None) -> None:
    colour = colour or COLOURS[style % len(COLOURS)]
    is_peer = curve.kernel == "linux"
    axes.plot(
        *zip(*sorted(curve.points.items()), strict=True),
        label=_literal(textwrap.fill(curve.label, LEGEND_WIDTH, break_on_hyphens=False)),
        color=colour,
        alpha=0.35 if curve.modelled else 1,
        marker=MARKERS[style % len(MARKERS)],
        markersize=8 if curve.modelled else 5,
        markerfacecolor="white" if is_peer else colour,
        linestyle=SHORT_DASHES if curve.modelled and is_peer else LINE_STYLES[curve.kernel],
        linewidth=3.5 if curve.modelled else 1.2 if is_peer else 2,
        zorder=2 if curve.modelled else 3,
        clip_on=False,
    )
    for cores, (low, high) in curve.spread.items():
        axes.plot([cores] * 2, [low, high], "_-", color=colour, linewidth=1, markersize=9)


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
    lines = [part for line in note.splitlines() for part in textwrap.wrap(line, NOTE_WIDTH)]
    figure = Figure(figsize=(7.5, height + 0.13 * max(len(lines) - 2, 0)), layout="constrained")
    figure.supxlabel(_literal("\n".join(lines)), fontsize=8, color="#555555")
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
