"""report.html: one file that holds its style, its script and every verdict."""

import html
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

from abel.commuter.guest import STANDARD, Setting, Verdict
from abel.commuter.results import KernelResults, Results, class_name, classes
from abel.commuter.suites import Suite
from abel.mtrace.conflicts import RULES, Conflict
from abel.qemu import KERNEL_NAMES

SCRIPTS = ["view.js", "elements.js", "overview.js", "tests.js", "page.js"]

Item = TypeVar("Item")


class _Table(dict[Item, int]):
    """Tests repeat the same few thousand items, so the page holds each once and numbers it."""

    def numbers(self, items: Iterable[Item]) -> list[int]:
        return [self.setdefault(item, len(self)) for item in items]


class _Tables(NamedTuple):
    strings: _Table[str]
    conflicts: _Table[Conflict]


def as_html(results: Results) -> str:
    tables = _Tables(_Table(), _Table())
    data = {
        "kernels": [
            {"name": KERNEL_NAMES[kernel], "crashes": found.crashes}
            for kernel, found in results.kernels.items()
        ],
        "options": _options(results.setting),
        "suites": [_suite(results, suite, tables) for suite in results.suites()],
        "strings": list(tables.strings),
        "conflicts": [*map(_conflict, tables.conflicts)],
    }
    parts = {
        "setting": str(results.setting),
        "measured": _measured(results),
        "key": _source("key.html"),
        "style": _source("page.css"),
        "script": "\n".join(map(_source, SCRIPTS)),
        "data": json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    }
    return re.sub(r"/\* (\w+) \*/", lambda mark: parts[mark[1]], _source("page.html"))


def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _measured(results: Results) -> str:
    facts = {KERNEL_NAMES[kernel]: found.build for kernel, found in results.kernels.items()}
    facts["Machine"] = results.machine
    return "".join(f"<dt>{name}</dt><dd>{html.escape(fact)}</dd>" for name, fact in facts.items())


def _options(setting: Setting) -> list[str]:
    """Those with which `abel commuter run` repeats a test."""
    return [f"--cpus {setting.cpus}"] * (setting.cpus != STANDARD.cpus) + ["--cold"] * setting.cold


def _suite(results: Results, suite: Suite, tables: _Tables) -> object:
    kernels = list(results.kernels.values())
    return {
        "name": suite.name,
        "title": suite.title,
        "calls": list(suite.model.calls()),
        "classes": [{rules: _classes(each, suite, rules) for rules in RULES} for each in kernels],
        "cells": [
            {
                "pair": rows[0].cell.pair,
                "undecided": rows[0].cell.undecided,
                "tests": [
                    {
                        "name": verdicts[0].test.name,
                        "differentObjects": verdicts[0].test.names_different_objects,
                        "lines": tables.strings.numbers(verdicts[0].test.listing()),
                        "verdicts": [_verdict(verdict, tables) for verdict in verdicts],
                    }
                    for verdicts in zip(*(row.verdicts for row in rows), strict=True)
                ],
            }
            for rows in zip(*(each.of(suite) for each in kernels), strict=True)
        ],
    }


def _classes(found: KernelResults, suite: Suite, rules: str) -> object:
    return [
        {"name": name, "tests": len(each.verdicts), "pairs": each.pairs().most_common()}
        for name, each in classes(found.of(suite), rules).items()
    ]


def _verdict(verdict: Verdict, tables: _Tables) -> object:
    fields = {
        "wrong": verdict.wrong,
        "unfinished": verdict.unfinished,
        **{rules: tables.conflicts.numbers(found) for rules, found in verdict.conflicts.items()},
    }
    return {name: value for name, value in fields.items() if value}


def _conflict(conflict: Conflict) -> object:
    return {
        "field": class_name(conflict),
        "data": conflict.data + " (false sharing)" * conflict.false_sharing,
        "sides": [(each.action, each.source) for each in (conflict.first, conflict.second)],
    }
