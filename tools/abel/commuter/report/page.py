"""report.html: one file that holds its style, its script and every verdict."""

import json
from collections.abc import Iterable
from pathlib import Path

from abel.commuter.guest import Verdict
from abel.commuter.results import KernelResults, Results, classes
from abel.commuter.suites import Suite
from abel.mtrace.conflicts import RULES, Conflict
from abel.qemu import KERNEL_NAMES


class _Strings(dict[str, int]):
    """Tests repeat the same few thousand lines, so the page holds each once and numbers it."""

    def numbers(self, lines: Iterable[str]) -> list[int]:
        return [self.setdefault(line, len(self)) for line in lines]


def as_html(results: Results) -> str:
    strings = _Strings()
    data = {
        "kernels": [
            {"name": KERNEL_NAMES[kernel], "crashes": found.crashes}
            for kernel, found in results.kernels.items()
        ],
        "suites": [_suite(results, suite, strings) for suite in results.suites()],
        "strings": list(strings),
    }
    here = Path(__file__)
    parts = {
        "/* setting */": str(results.setting),
        "/* style */": here.with_suffix(".css").read_text(),
        "/* script */": here.with_suffix(".js").read_text(),
        "/* data */": json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    }
    html = here.with_suffix(".html").read_text()
    for mark, text in parts.items():
        html = html.replace(mark, text)
    return html


def _suite(results: Results, suite: Suite, strings: _Strings) -> object:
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
                        "lines": strings.numbers(verdicts[0].test.listing()),
                        "verdicts": [_verdict(verdict, strings) for verdict in verdicts],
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


def _verdict(verdict: Verdict, strings: _Strings) -> object:
    fields = {
        "wrong": verdict.wrong,
        "unfinished": verdict.unfinished,
        **{rules: strings.numbers(map(_row, found)) for rules, found in verdict.conflicts.items()},
    }
    return {name: value for name, value in fields.items() if value}


def _row(conflict: Conflict) -> str:
    data = conflict.data + " (false sharing)" * conflict.false_sharing
    return f"{data}\t{conflict.first}\t{conflict.second}"
