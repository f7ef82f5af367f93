"""What `abel scale` does with mistakes, failures, spans and programs that it did not compile."""

import csv
import subprocess

import pytest

from abel import cli
from abel.base.paths import ROOT


@pytest.fixture
def scale(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        assert cli.main(["scale", "--kernel", "abel", "--output", "out", *words]) == status
        return capfd.readouterr()

    return run


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--copy x", "--copy is for a command"),
        ("--timeout 5", "--timeout is for a command"),
        ("--application index --duration 1", "--duration is for a command"),
        ("--only openbench -- true", "only one of"),
        ("--quick --cores 2 -- true", "not both"),
        ("--", "no command"),
        ("--machine nowhere.json -- true", "nowhere.json: No such file"),
        ("--machine broken.c -- true", "broken.c is not JSON"),
        ("--machine xeon --machine Xeon -- true", "same name"),
        ("--compile broken.c -- ./broken", "broken.c:1:"),
        ("--compile nowhere.c -- true", "nowhere.c: No such file"),
        ("--compile notes.txt -- true", "ends in none of"),
        ("--name ../a -- true", "try 'a'"),
        ("--output broken.c -- true", "cannot write results in broken.c"),
    ],
)
def test_mistake_is_named_before_anything_boots(scale, tmp_path, words, message):
    (tmp_path / "broken.c").write_text("int main( {\n")
    assert message in scale(*words.split(), status=125).err
    assert (tmp_path / "broken.c").read_text() == "int main( {\n"


@pytest.mark.parametrize("cores", ["0", "256", "1,,2", "two", ""])
def test_bad_list_of_cores_is_refused(scale, capfd, cores):
    with pytest.raises(SystemExit):
        scale("--cores", cores, "--", "true")
    assert "is not a number from 1 to 255" in capfd.readouterr().err


@pytest.mark.abel
def test_missing_program_is_named_and_earlier_results_stay(scale, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/results.csv").write_text("earlier")
    assert "./nothing: No such file" in scale("--", "./nothing", status=125).err
    assert (tmp_path / "out/results.csv").read_text() == "earlier"


@pytest.mark.abel
@pytest.mark.exhaustive
def test_failed_run_keeps_the_points_before_it(scale, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/mine-modelled.svg").touch()
    script = 'echo "has $(nproc)"; [ {cores} -lt 3 ]'
    error = scale("--cores", "3,1,2", "--", "sh", "-c", script, status=125).err
    assert "sh on 3 cores" in error and "status 1" in error and "has 3" in error
    assert [row["cores"] for row in rows(tmp_path / "out/results.csv")] == ["1", "2"]
    assert (tmp_path / "out/mine-modelled.svg").exists()


@pytest.mark.abel
@pytest.mark.exhaustive
def test_span_of_an_endless_command(scale, tmp_path):
    span = ["--skip", "0.01", "--duration", "0.002"]
    scale("--cores", "1", *span, "--name", "loop", "--", "sh", "-c", "while :; do :; done")
    (row,) = rows(tmp_path / "out/results.csv")
    assert row["benchmark"] == "loop"
    assert int(row["traced_instructions"]) == pytest.approx(2e6, rel=0.2)


@pytest.mark.exhaustive
def test_program_as_cc_links_it_by_default_gets_its_cause_named(scale, tmp_path, kernel):
    subprocess.run(["gcc", "-O2", "-g", ROOT / "user/examples/pi.c", "-o", "pi"], check=True)
    scale("--kernel", kernel, "--cores", "1,4", "--copy", "pi", "--", "./pi", "{cores}")
    worst = next(row for row in rows(tmp_path / "out/causes.csv") if row["cores"] == "4")
    assert (worst["data"], worst["function"]) == ("hits[*]", "throw_darts")


@pytest.mark.abel
@pytest.mark.exhaustive
def test_application_is_modelled_in_its_own_units(scale, tmp_path):
    scale("--quick", "--cores", "1,4", "--application", "mapreduce")
    one, four = rows(tmp_path / "out/results.csv")
    documents = float(one["modelled_ops_per_sec_per_core"]) * float(one["modelled_seconds"])
    assert documents == pytest.approx(200, rel=0.001)
    assert 1 < float(four["speedup"]) <= 4.2
