"""The benchmark report, from made-up measurements."""

import csv
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from abel.bench import plan, report
from abel.bench.measure import Case, Figures, Results

PLAN = replace(plan.QUICK, benchmarks=("openbench", plan.CALLS), cores=(1, 2))


@pytest.fixture
def published(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("ABEL_LINUX", __file__)
    cases = [Case("openbench", mode, n) for mode in plan.BENCHMARKS["openbench"] for n in (1, 2)]
    cases += [Case(plan.CALLS, mode, 1) for mode in plan.BENCHMARKS[plan.CALLS]]
    figures = {
        "abel": dict.fromkeys(cases, Figures(500_000, 1_000, 2)),
        "linux": dict.fromkeys(cases, Figures(100_000, 4_000, 0)),
    }
    (tmp_path / "mailbench.svg").write_text("from an earlier run")
    report.publish(Results(figures, {"abel": {2: 0.5}, "linux": {2: 4}}), PLAN, tmp_path)
    return capsys.readouterr().out


def test_table_has_costs_per_core_and_ratios(published):
    rows = [line.split()[2:] for line in published.splitlines() if "anyfd" in line]
    assert rows == [
        ["1,000", "4,000", "0.25", "2.0", "0.0", "-", "2.00", "10.00", "0.20"],
        ["1,000", "4,000", "0.25", "2.0", "0.0", "-", "4.00", "20.00", "0.20"],
    ]
    assert "Boot on 2 vCPUs: Abel 0.50 s, Linux 4.00 s" in published
    assert "timed under emulation" in published


@pytest.mark.usefixtures("published")
def test_files(tmp_path):
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert {
        "kernel": "linux",
        "benchmark": "openbench",
        "mode": "lowest",
        "cores": "2",
        "ops_per_sec": "100000.00",
        "instructions_per_op": "4000.00",
        "locked_per_op": "0.00",
        "timing": "timed under emulation",
    } in rows
    plots = sorted(tmp_path.glob("*.svg"))
    assert [path.stem for path in plots] == ["callbench", "openbench"]
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in plots)


@pytest.mark.parametrize(
    ("cpus", "quick", "counts"),
    [(1, False, (1,)), (4, False, (1, 2, 4)), (6, False, (1, 2, 4, 6)), (6, True, (1, 6))],
)
def test_core_counts(cpus, quick, counts):
    assert plan.core_counts(cpus, quick) == counts
