"""`abel profile` and `abel sharing`, as a user runs them."""

import re

import pytest

from abel import cli

STATUS_NOT_FOUND = 127


@pytest.fixture
def abel(kernel, planted, capfd):
    def run(*words, status=0):
        name, *rest = words
        choice = ["--linux"] * (kernel == "linux")
        assert cli.main([name, *choice, "--copy", str(planted), *rest]) == status
        return capfd.readouterr()

    return run


def test_profile_counts_exactly_and_by_function(abel):
    script = "./planted count count; callbench --mode getppid --operations 5000"
    _, _, planted, calls = abel("profile", "--", "sh", "-c", script).out.split("\nWindow ")
    assert "for each of 1,000 operations" in planted
    assert re.search(r" 7\.0 +[\d.]+% +2\.0  \(user mode\)", planted)

    total, *rows = (float(n) for n in re.findall(r"^(?:3:| ) +([\d.]+) ", calls, re.MULTILINE))
    assert sum(rows) == pytest.approx(total, abs=0.05 * len(rows))
    assert re.search("syscall_entry|entry_SYSCALL_64", calls)


def test_sharing_ranks_planted_lines_first(abel, planted_at):
    output = abel("sharing", "--cpus", "2", "--", "./planted", "true", "false", "none").out
    _, true, false, none = output.split("\nWindow ")
    assert "  1. counter.value\n     up to 200 transfers\n" in true
    assert f"200 writes in true_sharing ({planted_at['counter']}), on cores 0-1" in true
    assert "  1. pair.left, pair.right (false sharing)\n" in false
    assert f"100 writes in false_sharing ({planted_at['right']}), on core 1" in false
    assert "apart" not in none and "counter" not in none


@pytest.mark.abel
def test_command_without_markers_is_one_window(capfd):
    assert cli.main(["sharing", "--", "sh", "-c", "yes | head -c 99999 | wc -c; exit 3"]) == 3
    output = capfd.readouterr()
    assert output.err == "99999\n"
    assert output.out.count("Window") == 1 and "  1. " in output.out


@pytest.mark.abel
def test_missing_command_is_reported(capfd):
    assert cli.main(["profile", "--by", "inlined", "--", "absent"]) == STATUS_NOT_FOUND
    assert "absent: No such file" in capfd.readouterr().err
