"""A command's standard input and output, on their way through virtio's ports."""

import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from abel import qemu
from abel.base.errors import AbelError
from abel.guest import standard_input
from abel.guest.standard_input import Input
from abel.mtrace import count

ABEL = [sys.executable, "-m", "abel"]
SAME_SEED_AND_DATE = ["-seed", "1", "-rtc", "base=2024-01-01,clock=vm"]


@contextmanager
def open_pipe(data=b""):
    """The end to read from, of a pipe that does not end."""
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as reader, os.fdopen(writing, "wb", buffering=0) as writer:
        writer.write(data)
        yield reader


@pytest.mark.parametrize("megabytes", [2, pytest.param(200, marks=pytest.mark.exhaustive)])
def test_input_environment_and_outputs_pass_whole(kernel, megabytes, tmp_path):
    data = random.Random(megabytes).randbytes(megabytes * 10**6 + 1)
    options = ["--linux"] * (kernel == "linux") + ["--output", "copy", "--timeout", "600"]
    options += ["--env", "A=$(b) =\n'", "--env", "OURS", "--env", "TERM=", "--env", "PATH=/bin"]
    script = """tee copy </dev/stdin; printf '[%s]' "$A" "$OURS" "$TERM" "$THEIRS" "$HOME" >&2"""
    result = subprocess.run(
        [*ABEL, "run", *options, "--", "sh", "-c", script],
        input=data,
        cwd=tmp_path,
        env=os.environ | {"OURS": "é", "THEIRS": "private"},
        capture_output=True,
    )
    assert (result.returncode, result.stderr.decode()) == (0, "[$(b) =\n'][é][][][/root]")
    assert {result.stdout, (tmp_path / "copy").read_bytes()} == {data}


@pytest.mark.abel
def test_terminal_is_not_read():
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal, "rb") as stdin:
        keys.write(b"for the host's shell\n")
        assert subprocess.check_output([*ABEL, "run", "--", "wc", "-c"], stdin=stdin) == b"0\n"
        assert stdin.readline() == b"for the host's shell\n"


@pytest.mark.abel
def test_streams_may_be_closed_or_nonblocking():
    def prepare():
        os.close(0)
        os.close(2)
        os.set_blocking(1, False)

    command = [*ABEL, "run", "--", "sh", "-c", "cat; head -c 1000000 /dev/zero; echo lost >&2"]
    assert subprocess.check_output(command, preexec_fn=prepare) == bytes(1_000_000)


@pytest.mark.abel
def test_input_may_answer_output():
    command = [*ABEL, "run", "--", "sh", "-c", "echo name?; read name; echo hello $name"]
    with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"name?\n"
        process.stdin.write(b"Niels\n")
        assert process.stdout.read() == b"hello Niels\n"
        assert process.wait() == 0  # though its input is still open


@pytest.mark.abel
def test_endless_input_does_not_outlast_the_command():
    with open("/dev/zero", "rb") as zeros:  # noqa: PTH123
        machine = qemu.Machine(stdin=Input(zeros.fileno()))
        assert qemu.run(machine, ["head", "-c", "3"]).check().stdout == bytes(3)


@pytest.mark.abel
def test_input_that_cannot_be_read_is_not_taken_for_empty(tmp_path):
    directory = os.open(tmp_path, os.O_RDONLY)
    with pytest.raises(AbelError, match="cannot read standard input: Is a directory"):
        qemu.run(qemu.Machine(stdin=Input(directory)), ["cat"])
    os.close(directory)


@pytest.mark.abel
def test_slow_reader_loses_nothing():
    pieces = []

    def dawdle(data):
        pieces.append(data)
        time.sleep(0.5 * (len(pieces) == 1))

    result = qemu.run(qemu.Machine(), ["seq", "100000"], on_stdout=dawdle, keep_stdout=False)
    assert b"".join(pieces).split() == [b"%d" % n for n in range(1, 100_001)]
    assert (result.status, result.stdout) == (0, b"")


@pytest.mark.abel
@pytest.mark.parametrize("icount", [False, True])
def test_last_words_come_before_a_panic(icount):
    pieces, script = [], "seq 20000; sleep 0.5; echo c >/proc/sysrq-trigger"
    with pytest.raises(qemu.GuestError, match=r"(?s)panicked.*  20000\n.*panic: "):
        qemu.run(qemu.Machine(icount=icount), ["sh", "-c", script], on_stdout=pieces.append)
    assert len(b"".join(pieces).split()) == 20_000


@pytest.mark.abel
def test_counted_runs_share_their_input_and_repeat_however_slow_their_reader(tmp_path):
    (tmp_path / "input").write_bytes(data := b"line\n" * 100_000)
    command = ["mtrace-run", "cat"]
    with (tmp_path / "input").open("rb") as stdin:
        machine = qemu.Machine(cpus=2, qemu_options=SAME_SEED_AND_DATE, stdin=Input(stdin.fileno()))
        traces = [
            count.trace(machine, command, {}, reader)
            for reader in (None, lambda _: time.sleep(0.02))
        ]
    assert {trace.completed().stdout for trace in traces} == {data}
    (prompt,), (late,) = (trace.windows for trace in traces)
    assert prompt == late


@pytest.mark.abel
def test_counted_run_takes_an_unfinished_input_as_it_comes(monkeypatch, capsys):
    monkeypatch.setattr(standard_input, "PATIENCE_SECONDS", 0)
    with open_pipe(b"first\n") as pipe:
        result = qemu.run(qemu.Machine(icount=True, stdin=Input(pipe.fileno())), ["head", "-1"])
    assert result.check().stdout == b"first\n"
    assert "counts may vary" in capsys.readouterr().err
