"""The results for programs to read."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from abel.commuter.results import KernelResults, Results, Row, Score, between_objects, classes
from abel.commuter.suites import EXTENDED, NEW_CALLS, POSIX, Suite
from abel.mtrace.conflicts import RULES


def as_json(results: Results) -> str:
    """Under each kernel: what was measured, the 18 calls' score, each group's, and each suite."""
    summary = {
        kernel: {
            "build": found.build,
            "machine": results.machine,
            **asdict(results.setting),
            "sockets": results.setting.sockets,
            **asdict(Score.of(found.of(POSIX))),
            "extended": asdict(Score.of(found.of(*EXTENDED))),
            "new": asdict(Score.of(found.of(*NEW_CALLS))),
            "crashes": found.crashes,
            "suites": {suite.name: _suite(found, suite) for suite in results.suites()},
        }
        for kernel, found in results.kernels.items()
    }
    return json.dumps(summary, indent=1) + "\n"


def _suite(found: KernelResults, suite: Suite) -> dict[str, object]:
    rows = found.of(suite)
    return {
        **asdict(Score.of(rows)),
        "host_seconds": round(found.seconds[suite.name], 1),
        "classes": _class_sizes(rows),
        "classes_between_objects": _class_sizes(between_objects(rows)),
        "pairs": {",".join(row.cell.pair): asdict(Score.of([row])) for row in rows},
    }


def _class_sizes(rows: Sequence[Row]) -> dict[str, dict[str, int]]:
    return {
        rules: {name: len(each.verdicts) for name, each in classes(rows, rules).items()}
        for rules in RULES
    }


def conflicting_tests(rows: Sequence[Row]) -> Iterator[str]:
    """A line for each test and each set of rules under which it has a conflict."""
    for row in rows:
        for verdict in row.verdicts:
            for rules in filter(verdict.conflicts.get, RULES):
                yield f"{row.cell.suite.name} {verdict.test.name} {rules}"
