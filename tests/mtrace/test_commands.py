"""`abel profile` and `abel sharing`, as a user runs them."""

import json
import re
import subprocess

import pytest

from abel import cli
from abel.mtrace.program import ElfProgram, Frame

STATUS_NOT_FOUND = 127


@pytest.fixture
def abel(kernel, planted, capfd):
    def run(*words, status=0):
        name, *rest = words
        choice = ["--linux"] * (kernel == "linux")
        assert cli.main([name, *choice, "--copy", str(planted), *rest]) == status
        return capfd.readouterr()

    return run


@pytest.mark.slow_on_linux
def test_profile_counts_exactly_and_by_function(abel):
    script = "./planted count count; callbench --mode getppid --operations 5000"
    _, _, planted, calls = abel("profile", "--", "sh", "-c", script).out.split("\nWindow ")
    assert "for each of 1,000 operations" in planted
    assert re.search(r" 7\.0 +[\d.]+% +2\.0  \(user mode\)", planted)

    total, *rows = (
        float(n)
        for n in re.findall(
            r"^(?:3 \(callbench getppid on 1 core\):| ) +([\d.]+) ", calls, re.MULTILINE
        )
    )
    assert sum(rows) == pytest.approx(total, abs=0.05 * len(rows))
    assert re.search("syscall_entry|entry_SYSCALL_64", calls)


@pytest.mark.slow_on_linux
def test_sharing_ranks_planted_lines_first(abel, planted_at):
    output = abel("sharing", "--cpus", "2", "--", "./planted", "true", "false", "none").out
    _, true, false, none = output.split("\nWindow ")
    assert true.startswith("1 (true): ") and none.startswith("3 (none): ")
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
    assert "Window 1 (sh -c 'yes | head" in output.out
    assert output.out.count("Window") == 1 and "  1. " in output.out


@pytest.mark.abel
def test_missing_command_is_reported(capfd):
    assert cli.main(["profile", "--by", "inlined", "--", "absent"]) == STATUS_NOT_FOUND
    assert "absent: No such file" in capfd.readouterr().err


@pytest.fixture
def as_json(planted, capfd):
    def run(name, *rest, status=0):
        assert cli.main([name, "--json", "--copy", str(planted), *rest]) == status
        return json.loads(capfd.readouterr().out)

    return run


@pytest.mark.abel
def test_pairs_of_lines_on_two_sockets(as_json):
    machine = ["--cpus", "2", "--sockets", "2", "--line-size", "128"]
    document = as_json("sharing", *machine, "--", "./planted", "none")
    (window,) = document["windows"]
    (line,) = (line for line in window["lines"] if line["data"][0].startswith("apart"))
    assert line["false_sharing"] and line["transfers_between_sockets"] == line["transfers"] == 2
    assert {core for access in line["accesses"] for core in access["cores"]} == {0, 1}
    assert (document["status"], document["sockets"], window["name"]) == (0, 2, "none")


@pytest.mark.abel
def test_span_hides_and_clips_marked_windows_and_ends_the_run(as_json):
    span = ["--skip", "0.02", "--duration", "0.005"]
    document = as_json("profile", *span, "--", "./planted", "count", "endless")
    (window,) = document["windows"]
    assert window["name"] == '"café"\\\n\ufffd'
    assert window["marked"] and window["clipped"] and window["finished"]
    # The loop is a jump and a marker. The marker takes time, but is not counted.
    assert window["instructions"] + window["operations"] == pytest.approx(5e6, rel=0.05)
    assert document["status"] == 0


@pytest.mark.exhaustive
def test_span_of_an_unmarked_command_on_busy_cores(abel):
    script = "for i in 1 2 3 4; do yes >/dev/null & done; wait"
    options = ["--json", "--cpus", "4", "--skip", "0.1", "--duration", "0.05"]
    (window,) = json.loads(abel("profile", *options, "--", "sh", "-c", script).out)["windows"]
    assert not window["marked"] and window["instructions"] == pytest.approx(5e7, rel=0.03)


@pytest.mark.abel
def test_every_busy_core_has_its_share_of_a_short_span(as_json):
    command = ["openbench", "--mode=lowest", "--cores=4", "--cold"]
    document = as_json("sharing", "--skip=0.05", "--duration=0.003", "--", *command)
    (window,) = document["windows"]
    assert window["lines"][0]["accesses"][0]["cores"] == [0, 1, 2, 3]


@pytest.mark.abel
@pytest.mark.parametrize(("command", "status"), [("true", cli.FAILURE_STATUS), ("false", 1)])
def test_command_that_ends_while_it_is_skipped(command, status, capfd):
    assert cli.main(["profile", "--skip", "5", "--", command]) == status
    assert "ended within the 5 s of --skip" in capfd.readouterr().err


@pytest.mark.abel
@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["profile", "sharing"])
def test_time_out_reports_what_was_seen(as_json, name):
    command = ["./planted", "count", "endless"]
    document = as_json(name, "--timeout", "15", "--", *command, status=cli.FAILURE_STATUS)
    assert [window["finished"] for window in document["windows"]] == [True, False]
    assert document["windows"][1]["operations"] > 0
    assert document["status"] is None and "timed out" in document["error"]


@pytest.mark.parametrize("option", ["--skip=-1", "--skip=nan", "--skip=", "--duration=0"])
def test_bad_span_is_refused(option, capsys):
    with pytest.raises(SystemExit):
        cli.main(["profile", option, "--", "true"])
    assert "is not a number of seconds" in capsys.readouterr().err


def test_source_paths_outlive_a_move_of_the_tree(tmp_path):
    (tmp_path / "old/src").mkdir(parents=True)
    (tmp_path / "old/src/main.c").write_text("int main(void) { return 0; }\n")
    subprocess.run(["musl-gcc", "-g", "-static", "src/main.c"], cwd=tmp_path / "old", check=True)
    program = ElfProgram((tmp_path / "old").rename(tmp_path / "new") / "a.out")
    main = next(symbol.start for symbol in program.symbols if symbol.name == "main")
    assert program.frames([main]) == {main: (Frame("main", "src/main.c:1"),)}
