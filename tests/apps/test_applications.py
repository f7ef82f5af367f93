"""Unmodified software gives the right result, and a wrong result does not pass."""

import pytest

from abel import cli, cpio, qemu
from abel.apps import measure
from abel.apps.catalog import APPLICATIONS

TIMEOUT = 240


@pytest.mark.abel
@pytest.mark.parametrize("name", ["sqlite", "build", "index", "mapreduce"])
def test_application_gives_the_right_result(name):
    assert measure.seconds(measure.Case("abel", APPLICATIONS[name], 2, quick=True), TIMEOUT) > 0


@pytest.mark.abel
def test_wrong_result_fails():
    machine, command, files = measure.Case("abel", APPLICATIONS["index"], 1, True).plain_job()
    wrong = cpio.file(files["expected"].data.replace(b" 7 ", b" ", 1))
    result = qemu.run(machine, command, {**files, "expected": wrong})
    assert result.status != 0 and b"differ" in result.stderr


@pytest.mark.abel
def test_package_brings_python_with_its_library(capfd):
    script = """if True:
        import multiprocessing, sqlite3, subprocess, sys
        with multiprocessing.Pool(2) as pool:
            print(sum(pool.map(abs, range(-10, 0))))
        print(sqlite3.connect("db").execute("select 6 * 7").fetchone()[0], flush=True)
        sys.exit(subprocess.run(["uname"]).returncode + 3)
    """
    assert cli.main(["run", "--package", "python3", "--", "python3", "-c", script]) == 3
    assert capfd.readouterr().out == "55\n42\nAbel\n"


@pytest.mark.abel
def test_run_ends_by_naming_what_was_missing(capfd):
    assert cli.main(["run", "--", "sh", "-c", "swapoff /tmp; swapoff /tmp; exit 4"]) == 4
    assert capfd.readouterr().err.endswith("what Abel lacks: system call swapoff\n")
