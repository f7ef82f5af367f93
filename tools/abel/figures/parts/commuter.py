"""COMMUTER's scores, and its map of the paper's 18 calls."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from abel import qemu
from abel.base.errors import AbelError
from abel.commuter import FEWEST_CPUS, selection, suites
from abel.commuter.guest import STANDARD, Setting
from abel.commuter.report import heatmap
from abel.commuter.results import Score, measure, percentage
from abel.figures.catalog import Data, Lines, block, on_each_kernel, picture
from abel.figures.results import Node, Results
from abel.mtrace.conflicts import RULES
from abel.report.markdown import ABSENT, cell, table

# Linux takes minutes merely to boot 80 traced vCPUs.
SETTINGS: dict[qemu.Kernel, Setting] = {"abel": STANDARD, "linux": Setting(FEWEST_CPUS)}
NEW_CALLS = [suite.name for suite in suites.NEW_CALLS]
GROUPS = {
    "posix": ["posix"],
    "extended": [suite.name for suite in suites.EXTENDED],
    "ranges": ["ranges"],
    "new": NEW_CALLS,
}
TITLES = {
    "posix": "the paper's 18 calls",
    "extended": "`directories` and `extensions`",
    "ranges": "`ranges`",
    "new": "[57 more calls](commuter-new-calls.md)",
}


def _scores(names: Sequence[str], kernel: qemu.Kernel, setting: Setting | None = None) -> Data:
    outcome = measure(selection.generate([], names), [kernel], setting or SETTINGS[kernel])
    if not outcome.is_sound():
        raise AbelError("a test was unfinished or gave a wrong result: see `abel commuter run`")
    found = outcome.kernels[kernel]
    data: dict[str, object] = {}
    for suite in outcome.suites():
        score = Score.of(found.of(suite))
        apart = {f"{rules} apart": n for rules, n in score.conflicts_between_objects.items()}
        data[suite.name] = {"tests": score.tests, **score.conflict_free, **apart}
    if setting is None and (rows := found.of(suites.POSIX)):
        cells = heatmap.panel_of(rows, "paper")
        data["pairs"] = {",".join(pair): counts for pair, counts in cells.items()}
    return data


for _group, _names in GROUPS.items():
    on_each_kernel(f"commuter-{_group}", partial(_scores, _names))
on_each_kernel("commuter-cold", partial(_scores, ["posix"], setting=Setting(cold=True)), ["abel"])
on_each_kernel(
    "commuter-ext4", partial(_scores, ["posix", "syncs"], setting=Setting(on_disk=True)), ["abel"]
)


def total(found: Node, names: Sequence[str], key: str) -> float:
    return sum(float(found[name][key]) for name in names)


def share(found: Node, names: Sequence[str], rules: str) -> str:
    free, tests = (total(found, names, key) for key in (rules, "tests"))
    return ABSENT if math.isnan(tests) else percentage(int(free), int(tests))


def _row(title: str, names: Sequence[str], *runs: Node) -> list[str]:
    shares = (share(found, names, rules) for found in runs for rules in RULES)
    return [title, cell(total(runs[0], names, "tests")), *shares]


@block("commuter")
def _by_group(results: Results) -> Lines:
    rows = [
        _row(TITLES[group], names, *results.of_both(f"commuter-{group}"))
        for group, names in GROUPS.items()
    ]
    cold = _row(
        "the same, without [the warm-up](#a-test)", ["posix"], results["commuter-cold-abel"]
    )
    rows.insert(1, [*cold, "", ""])
    return table(["Suite"], ["Tests", "Abel: paper", "Strict", "Linux: paper", "Strict"], rows)


@block("commuter-new-calls")
def _by_suite(results: Results) -> Lines:
    def counts(found: Node, names: Sequence[str]) -> list[str]:
        tests = total(found, names, "tests")
        conflicts = (cell(tests - total(found, names, rules)) for rules in RULES)
        apart = (cell(total(found, names, f"{rules} apart")) for rules in RULES)
        return [" / ".join(conflicts), " / ".join(apart)]

    abel, linux = results.of_both("commuter-new")
    rows = {f"`{name}`": [name] for name in NEW_CALLS} | {"all": NEW_CALLS}
    return table(
        ["Suite"],
        [
            "Tests",
            "Abel: conflicts",
            "On different objects",
            "Linux: conflicts",
            "On different objects",
        ],
        (
            [title, cell(total(abel, names, "tests")), *counts(abel, names), *counts(linux, names)]
            for title, names in rows.items()
        ),
    )


@block("commuter-ext4")
def _on_disk(results: Results) -> Lines:
    found = results["commuter-ext4-abel"]
    rows = [
        _row("the 18 calls", ["posix"], found),
        _row("`fsync` and `sync`, with those and each other", ["syncs"], found),
    ]
    return table(["Suite"], ["Tests", "Paper's rules", "Strict rules"], rows)


@picture("commuter")
def _draw(results: Results, path: Path) -> None:
    panels = {}
    for kernel, setting in SETTINGS.items():
        if pairs := results[f"commuter-posix-{kernel}"]["pairs"]:
            panels[f"{qemu.KERNEL_NAMES[kernel]} on {setting.cpus} CPUs"] = {
                tuple(pair.split(",")): heatmap.Counts(*pairs[pair].value) for pair in pairs
            }
    if panels:
        heatmap.draw_panels(path, panels, suites.POSIX, "paper", "after the warm-up")
