"""`abel run`, as a user calls it."""

import os
import random
import re
import shlex
import subprocess
import sys

import pytest

from abel import qemu
from abel.base.errors import AbelError
from abel.base.paths import ROOT
from abel.bench import logs

FAILURE_STATUS = 125


@pytest.fixture
def abel_run(kernel, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "abel", "run", *["--linux"] * (kernel == "linux")]
        return subprocess.run(
            [*command, *arguments], cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True
        )

    return run


def test_arguments_streams_and_status_pass_through(abel_run, tmp_path):
    data = random.Random(1).randbytes(100_000)
    (tmp_path / "some data").write_bytes(data)
    words = ["", "two words", "$(reboot)", "'\"\\", "--", "é\n"]
    script = "cat 'some data' -; printf '[%s]' \"$@\" >&2; sleep 1000 & exit 42"
    result = abel_run("--copy", "some data", "--", "sh", "-c", script, "sh", *words)
    assert result.stderr.decode() == "".join(f"[{word}]" for word in words)
    assert result.stdout == data
    assert result.returncode == 42


def test_dynamic_programs_run_and_files_come_back(abel_run, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/Makefile").write_text("out/answer:\n\tmkdir out; echo $$((6 * 7)) >$@\n")
    result = abel_run(
        *("--copy", "/usr/bin/make", "--copy", tmp_path / "in", "--output", "in/out"),
        *("--", "/usr/bin/make", "--silent", "-C", tmp_path / "in"),
    )
    assert (result.returncode, result.stderr) == (0, b"")
    assert (tmp_path / "out/answer").read_text() == "42\n"


@pytest.mark.slow_on_linux
def test_only_changes_come_back_and_a_benchmark_names_its_kernel(abel_run, kernel, tmp_path):
    (tmp_path / "d").mkdir()
    (tmp_path / "d/link").symlink_to("/nowhere/")
    (untouched := tmp_path / "d/untouched").write_text("as it was")
    before = untouched.stat()
    script = "openbench --cores 1 --operations 2 >d/rows; touch -d @1000000000 d/rows"
    outputs = ["--output", "d", "--output", "/proc/meminfo"]
    result = abel_run("--copy", "d", *outputs, "--", "sh", "-c", script)
    assert (result.returncode, result.stderr) == (0, b"")
    assert (untouched.stat().st_ino, untouched.stat().st_ctime_ns) == (
        before.st_ino,
        before.st_ctime_ns,
    )
    assert (tmp_path / "d/link").is_symlink()
    assert (tmp_path / "d/rows").stat().st_mtime == 1e9
    assert (tmp_path / "meminfo").read_text().startswith("MemTotal:")
    rates = logs.parse((tmp_path / "d/rows").read_bytes()).rates
    assert set(rates) == {logs.Series(kernel, "openbench", mode) for mode in ("anyfd", "lowest")}


@pytest.mark.slow_on_linux
def test_missing_command_keeps_its_status_though_its_output_is_missing(abel_run):
    result = abel_run("--output", "result", "--", "no-such-command")
    assert result.returncode == 127
    assert b"no-such-command: No such file or directory" in result.stderr
    assert b"cannot bring back /root/result" in result.stderr


@pytest.mark.abel
@pytest.mark.parametrize(
    ("program", "advice"),
    [
        ("make", "try --copy /usr/bin/make or --package"),
        ("ls | wc", "try -- sh -c 'ls | wc'"),
        ("./script", "its interpreter, /bin/bash, is not in the guest"),
    ],
)
def test_missing_program_comes_with_advice(program, advice, tmp_path):
    (tmp_path / "script").write_text("#!/bin/bash -e\n")
    (tmp_path / "script").chmod(0o755)
    command = [sys.executable, "-m", "abel", "run", "--copy", "script", "--", program]
    environment = os.environ | {"PATH": "/usr/bin"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 127
    assert result.stderr.endswith(f"{advice}\n")


@pytest.mark.linux
def test_linux_without_room_to_unpack_is_refused():
    with pytest.raises(AbelError, match=r"Linux needs over \d\dM"):
        qemu.run(qemu.Machine("linux", memory_mib=32), ["true"])


@pytest.mark.abel  # Linux may not have booted by the time limit
@pytest.mark.alone
def test_hang_ends_with_the_last_lines():
    script = "echo last words; sleep 1000"
    command = [sys.executable, "-m", "abel", "run", "--timeout", "5", "--", "sh", "-c", script]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == FAILURE_STATUS
    assert "timed out after 5 s. Last console lines:\n  last words" in result.stderr


def test_the_system_is_linux_and_the_release_names_abel(abel_run, kernel):
    script = "uname -sr; cd /proc; echo $(cat sys/kernel/ostype sys/kernel/osrelease); cat version"
    names, settings, version = abel_run("--", "sh", "-c", script).stdout.decode().splitlines()
    system, release = names.split()
    assert (system, settings) == ("Linux", names)
    assert version.startswith(f"Linux version {release} ")
    assert release.endswith("-abel") == (kernel == "abel")


@pytest.mark.slow_on_linux
def test_the_readme_example(abel_run):
    example = re.search(r"`\./abel run (--package.*?)`", (ROOT / "README.md").read_text())[1]
    assert abel_run(*shlex.split(example, comments=True)).stdout == b"42\n"


@pytest.mark.parametrize("compiler", ["tcc", pytest.param("gcc", marks=pytest.mark.exhaustive)])
@pytest.mark.abel
def test_package_gives_cc_and_a_utf_8_locale(compiler, tmp_path):
    (tmp_path / "a.c").write_text("""
        #include <locale.h>
        #include <stdlib.h>
        int main(void) { return setlocale(LC_ALL, "") ? mbstowcs(NULL, "héllo", 0) : 1; }""")
    command = [sys.executable, "-m", "abel", "run", "--package", compiler, "--copy", "a.c"]
    result = subprocess.run([*command, "--", "sh", "-c", "cc a.c && ./a.out"], cwd=tmp_path)
    assert result.returncode == len("héllo")
