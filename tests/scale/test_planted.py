"""Planted programs get the curves that theory predicts, and the right causes."""

import csv
from pathlib import Path

import pytest

from abel import cli
from abel.base.paths import ROOT
from abel.scale.machines import XEON

SOURCE = Path(__file__).with_name("planted.c")
PLANTS = ["private", "false", "spin", "mutex", "serial"]
OUTSIDE, INSIDE, COUNTS, COUNTERS_IN_A_LINE = 4000, 1000, 20, 8
NEAR, _, FAR = XEON.latencies.atomic_modified
slow = pytest.mark.exhaustive


class Results:
    def __init__(self, directory, cores):
        self.directory, self.cores = directory, cores

    def _rows(self, name, plant):
        rows = csv.DictReader((self.directory / name).read_text().splitlines())
        return [row for row in rows if (row["mode"], row["cores"]) == (plant, str(self.cores))]

    def point(self, plant):
        (row,) = self._rows("results.csv", plant)
        return row

    def speedup(self, plant):
        return float(self.point(plant)["speedup"])

    def worst(self, plant):
        return self._rows("causes.csv", plant)[0]


def scale(directory, kernel, cores, *words):
    options = ["--kernel", kernel, "--cores", f"1,{cores}", "--output", str(directory)]
    assert cli.main(["scale", *options, "--memory", "1G", *map(str, words)]) == 0
    return Results(directory, cores)


def is_planted_at(cause, plant):
    lines = enumerate(SOURCE.read_text().splitlines(), 1)
    (number,) = (number for number, line in lines if f"/* planted: {plant} */" in line)
    return cause["source"].endswith(f"planted.c:{number}")


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(("abel", 8), marks=pytest.mark.abel, id="abel-8"),
        pytest.param(("abel", 80), marks=[pytest.mark.abel, slow], id="abel-80"),
        pytest.param(("linux", 8), marks=[pytest.mark.linux, slow], id="linux-8"),
    ],
)
def planted(request, tmp_path_factory):
    command = ["--compile", SOURCE, "--", "./planted", "{cores}", *PLANTS]
    return scale(tmp_path_factory.mktemp("scale"), *request.param, *command)


def test_private_data_scales(planted):
    # On 80 cores, the closing barrier is a fifth of so short a run.
    least = 0.95 if planted.cores <= XEON.cores_per_die else 0.75
    assert least * planted.cores <= planted.speedup("private") <= 1.01 * planted.cores


def test_false_sharing_allows_one_count_for_each_transfer(planted):
    lines = planted.cores / COUNTERS_IN_A_LINE
    counts = float(planted.point("false")["modelled_ops_per_sec_per_core"]) * planted.cores * COUNTS
    # Some lines straddle two dies, and the run lasts as long as the slowest.
    slowest = NEAR if planted.cores <= XEON.cores_per_die else FAR
    assert 0.8 * lines / slowest <= counts / XEON.hertz <= 1.05 * lines / NEAR
    worst = planted.worst("false")
    assert (worst["cause"], worst["data"]) == ("false sharing", "together[*]")
    assert is_planted_at(worst, "false")


def test_one_lock_allows_one_section_at_a_time(planted):
    ceiling = (OUTSIDE + INSIDE) / INSIDE
    # A hand-over is at worst a transfer for the release, and one for each core that tries.
    handover = planted.cores * (NEAR if planted.cores <= XEON.cores_per_die else FAR)
    assert (OUTSIDE + INSIDE) / (INSIDE + handover) <= planted.speedup("spin") <= 1.02 * ceiling
    worst = planted.worst("spin")
    assert (worst["cause"], worst["data"]) == ("lock", "big_lock[*]")
    assert is_planted_at(worst, "spin")


def test_mutex_allows_no_more(planted):
    assert planted.speedup("mutex") <= 1.02 * (OUTSIDE + INSIDE) / INSIDE
    worst = planted.worst("mutex")
    assert (worst["cause"], worst["data"]) == ("lock", "big_mutex[*]")


def test_serial_tenth_follows_amdahls_law(planted):
    assert planted.speedup("serial") == pytest.approx(1 / (0.1 + 0.9 / planted.cores), rel=0.05)
    assert planted.point("serial")["modelled_ops_per_sec_per_core"] == ""
    worst = planted.worst("serial")
    assert (worst["cause"], worst["function"]) == ("serial", "serial_tenth")
    assert is_planted_at(worst, "serial")


def test_abel_plot_reads_the_results(planted, tmp_path, capsys):
    assert "modelled" in (planted.directory / "planted-xeon-modelled.svg").read_text()
    capsys.readouterr()
    assert cli.main(["plot", "--output", str(tmp_path), f"{planted.directory}/results.csv"]) == 0
    assert capsys.readouterr() == (f"Wrote {tmp_path}/planted.svg\n", "")


@slow
@pytest.mark.abel
def test_example_of_the_readme_has_its_false_sharing_named(tmp_path, capsys):
    example = ROOT / "user/examples/pi.c"
    scale(tmp_path, "abel", 4, "--compile", example, "--", "./pi", "{cores}")
    first, where = capsys.readouterr().out.partition("loses its time to:\n")[2].splitlines()[:2]
    assert first.endswith("false sharing of hits[*]") and "throw_darts" in where
    line = int(where.rpartition(":")[2].rstrip(")"))
    assert "hits[self]++" in example.read_text().splitlines()[line - 1]
    assert (tmp_path / "output.txt").read_text().count("\n3.14\n") == 2
