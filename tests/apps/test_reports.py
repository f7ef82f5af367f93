"""The tables of `abel apps` and `abel suites`, and how a suite outlives a panic."""

import re

import pytest

from abel.apps.measure import Figures, Results
from abel.apps.report import publish as publish_applications
from abel.mtrace.sharing import Window
from abel.suites import report
from abel.suites.catalog import Suite
from abel.suites.execute import Outcome, execute


def figures(instructions):
    return Figures(0.001, instructions, 5, 1, 2, Window(0, 1, 2, []))


def test_mean_is_geometric_and_only_of_what_ran_on_both(tmp_path, capsys):
    costs = {"sqlite": (100, 200), "build": (100, 800), "redis": (None, 5)}
    measured = {
        (name, kernel): figures(cost)
        for name, pair in costs.items()
        for kernel, cost in zip(("abel", "linux"), pair, strict=True)
        if cost
    }
    publish_applications(Results(measured), tmp_path)
    output = capsys.readouterr().out
    assert re.search(r"geometric mean of 2 +0\.25 ", output)
    assert re.search(r"redis, per increment +- +5 +- ", output)
    assert len((tmp_path / "results.csv").read_text().splitlines()) == 1 + len(measured)
    assert "counted" in (tmp_path / "kernel_instructions.svg").read_text()


def test_skip_is_a_miss_and_only_linux_passes_count(tmp_path, capsys):
    verdicts = {
        "both": ("", "passed", "passed"),
        "skip": ("", "skipped", "passed"),
        "absent": ("queues", "failed", "passed"),
        "extra": ("", "passed", "failed"),
    }
    tests = [
        report.Test("posix", name, facility, {"abel": Outcome(abel), "linux": Outcome(linux)})
        for name, (facility, abel, linux) in verdicts.items()
    ]
    report.publish(tests, tmp_path)
    assert re.findall(r"[\d.]+%", capsys.readouterr().out) == ["33.3%", "50.0%"]
    misses = (tmp_path / "misses.csv").read_text().splitlines()[1:]
    assert [line.split(",")[1] for line in misses] == ["skip", "absent"]


@pytest.mark.abel
def test_panic_fails_one_test_and_the_rest_still_run():
    script = """while read -r name; do
        [ $name != panics ] || { sleep 1; echo c >/proc/sysrq-trigger; }
        echo passed $name
    done <$1"""
    names = ["before", "panics", "after"]
    suite = Suite(dict.fromkeys(names, ""), ["sh", "-c", script, "sh"], {})
    outcomes = execute("abel", suite, names, lambda: None)
    assert [outcomes[name].verdict for name in names] == ["passed", "failed", "passed"]
    assert "panicked" in outcomes["panics"].cause
