"""What a run leaves behind: summary.json, lists of conflicts, heat maps and a page to browse."""

from pathlib import Path

from abel.commuter.report import heatmap, page, summary
from abel.commuter.results import Results
from abel.mtrace.conflicts import RULES


def publish(results: Results, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for stale in [*directory.glob("*.svg"), *directory.glob("*-conflicts.txt")]:
        stale.unlink()
    (directory / "summary.json").write_text(summary.as_json(results))
    (directory / "report.html").write_text(page.as_html(results))
    for kernel, found in results.kernels.items():
        lines = summary.conflicting_tests(found.rows)
        (directory / f"{kernel}-conflicts.txt").write_text("".join(f"{line}\n" for line in lines))
    for suite in results.suites():
        for rules in RULES:
            heatmap.draw(directory / f"{suite.name}-{rules}.svg", results, suite, rules)
