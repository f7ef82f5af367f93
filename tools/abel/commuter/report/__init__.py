"""What a run leaves behind: summary.json, lists of conflicts, heat maps and a page to browse."""

from pathlib import Path

from abel.commuter.report import heatmap, page, summary
from abel.commuter.results import Results, between_objects
from abel.mtrace.conflicts import RULES


def publish(results: Results, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for stale in [*directory.glob("*.svg"), *directory.glob("*-conflicts.txt")]:
        stale.unlink()
    (directory / "summary.json").write_text(summary.as_json(results))
    (directory / "report.html").write_text(page.as_html(results), encoding="utf-8")
    for kernel, found in results.kernels.items():
        lists = {kernel: found.rows, f"{kernel}-different-objects": between_objects(found.rows)}
        for name, rows in lists.items():
            text = "".join(f"{line}\n" for line in summary.conflicting_tests(rows))
            (directory / f"{name}-conflicts.txt").write_text(text)
    for suite in results.suites():
        for rules in RULES:
            heatmap.draw(directory / f"{suite.name}-{rules}.svg", results, suite, rules)
