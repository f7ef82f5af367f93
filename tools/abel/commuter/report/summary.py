"""The results for programs to read."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from abel.commuter.results import KernelResults, Results, Row, Score, classes
from abel.commuter.suites import EXTENDED, POSIX, Suite
from abel.mtrace.conflicts import RULES


def as_json(results: Results) -> str:
    """Under each kernel: the setting, the 18 calls' score, the extended model's, and each suite."""
    summary = {
        kernel: {
            **asdict(results.setting),
            "sockets": results.setting.sockets,
            **asdict(Score.of(found.of(POSIX))),
            "extended": asdict(Score.of(found.of(*EXTENDED))),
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
        "classes": {
            rules: {name: len(each.verdicts) for name, each in classes(rows, rules).items()}
            for rules in RULES
        },
        "pairs": {",".join(row.cell.pair): asdict(Score.of([row])) for row in rows},
    }


def conflicting_tests(rows: Sequence[Row]) -> Iterator[str]:
    """A line for each test and each set of rules under which it has a conflict."""
    for row in rows:
        for verdict in row.verdicts:
            for rules in filter(verdict.conflicts.get, RULES):
                yield f"{row.cell.suite.name} {verdict.test.name} {rules}"
