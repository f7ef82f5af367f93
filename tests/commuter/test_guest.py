"""Every test gets a verdict, and the report shows it: wrong, unfinished or in conflict."""

import json
import re

import pytest

from abel import cli, qemu
from abel.base.paths import ROOT
from abel.commuter import guest, results
from abel.commuter.report import publish, terminal
from abel.commuter.suites import POSIX, Cell
from abel.commuter.testgen import generator

PAIR = ("lseek", "lseek")
OPEN_FILE = 'file 0 1\nname "n0" 0\np0 descriptor 3 0 0\n'


def seeks(first, second, expected, before=""):
    calls = (f"p0 call lseek {arguments} SEEK_SET" for arguments in (first, second))
    return generator.Test(PAIR, OPEN_FILE + before + "\n".join(calls), expected)


TESTS = {
    "free": seeks("4 0", "5 0", ("EBADF", "EBADF")),
    "unfinished": seeks("4 0", "5 0", ("EBADF", "EBADF"), before='p0 directory "no/parent"\n'),
    "wrong": seeks("4 0", "5 0", ("EBADF", "0")),
    # These do not commute, so no kernel can run them without conflict.
    "conflict": seeks("3 1", "3 2", ("1", "2")),
}


@pytest.fixture(scope="module")
def outcome(kernel):
    cell = Cell(POSIX, PAIR, list(TESTS.values()), ["the solver gave up on x < y"])
    return results.measure([cell], [kernel], guest.Setting(cpus=5))


@pytest.mark.slow_on_linux
def test_each_kind_of_miss_is_told_apart(outcome, kernel):
    verdicts = dict(zip(TESTS, outcome.kernels[kernel].rows[0].verdicts, strict=True))
    assert [name for name, each in verdicts.items() if each.is_conflict_free("paper")] == ["free"]
    assert "No such file or directory" in verdicts["unfinished"].unfinished
    assert verdicts["wrong"].wrong.endswith("got EBADF, but the model says 0")
    assert verdicts["conflict"].conflicts["paper"]
    assert not outcome.is_sound()


@pytest.mark.slow_on_linux
def test_every_output_counts_and_shows_them(outcome, kernel, tmp_path, capsys):
    publish(outcome, tmp_path)
    terminal.show(outcome, verbose=False)
    summary = json.loads((tmp_path / "summary.json").read_text())[kernel]
    counts = [summary[key] for key in ("tests", "wrong", "unfinished", "undecided")]
    assert counts == [4, 1, 1, 1]
    assert summary["cpus"] == 5
    assert summary["conflict_free"]["paper"] == 1
    assert "1 of 4 conflict-free (25.00%)" in (tmp_path / "posix-paper.svg").read_text()
    page = (tmp_path / "report.html").read_text()
    assert not re.search(r"""(src|href)=["'](?!data:)""", page), "the page needs another file"
    assert "on 5 CPUs, after the warm-up" in page
    assert re.match(r"(kernel.elf|\S*vmlinuz\S*), SHA-256 \w{12}", summary["build"])
    assert re.match(r"QEMU emulator version \d.*, 5 CPUs", summary["machine"])
    assert summary["build"] in page and summary["machine"] in page
    assert not re.search(r'"/\S+\.(cc|hh):\d', page), "a path is not relative to the tree"
    for text in (page, capsys.readouterr().out):
        assert TESTS["unfinished"].name in text
        assert TESTS["wrong"].name in text
        assert "the solver gave up on x" in text


def test_key_explains_every_step_of_a_script():
    verbs = re.findall(r'\{"(\w+)", \w+\}', (ROOT / "user/commuter/setup.c").read_text())
    key = (ROOT / "tools/abel/commuter/report/key.html").read_text()
    assert verbs and not [verb for verb in verbs if not re.search(f"(<dt>|, ){verb} ", key)]


def test_a_crash_is_blamed_on_its_test_and_the_rest_still_run(monkeypatch):
    tests = [seeks(f"{fd} 0", "5 0", ("EBADF", "EBADF")) for fd in range(200)]

    def boot(kernel, batch, on_tests, setting):
        if tests[70] not in batch:
            return [guest.Verdict(test) for test in batch], ""
        finished = batch.index(tests[70])
        if len(batch) > guest.LINES_PER_WRITE:  # the crash loses what the guest had buffered
            finished -= finished % guest.LINES_PER_WRITE
        return [guest.Verdict(test) for test in batch[:finished]], "the kernel panicked"

    monkeypatch.setattr(guest, "_boot", boot)
    run = guest.run("abel", tests)
    assert [verdict.test for verdict in run.verdicts] == tests
    assert [n for n, verdict in enumerate(run.verdicts) if verdict.unfinished] == [70]


@pytest.mark.abel
def test_one_pair_runs_from_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("abel.cli.commuter.build_directory", lambda: tmp_path)
    assert cli.main(["commuter", "run", "--kernel", "abel", "stat,pread"]) == 0
    summary = json.loads((tmp_path / "commuter/selection/summary.json").read_text())
    assert list(summary["abel"]["suites"]["posix"]["pairs"]) == ["stat,pread"]
    assert (summary["abel"]["cpus"], summary["abel"]["sockets"]) == (80, 8)
    assert qemu.KERNEL_NAMES["abel"] in capsys.readouterr().out


def test_too_few_cpus_are_refused(capsys):
    assert cli.main(["commuter", "run", "--cpus", "2"]) != 0
    assert "need 3 CPUs" in capsys.readouterr().err
