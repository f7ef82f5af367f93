"""Options, and how `abel` reports a machine that goes wrong. A script stands in for QEMU."""

import os
import select
import subprocess
import sys
from pathlib import Path

import pytest

from abel import cli, qemu
from abel.cli import options

pytestmark = pytest.mark.usefixtures("small_build")


def abel(*arguments):
    command = [sys.executable, "-m", "abel", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def instead_of_qemu(tmp_path, monkeypatch):
    def install(script):
        program = tmp_path / "qemu"
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        monkeypatch.setenv("ABEL_QEMU", str(program))

    return install


@pytest.mark.parametrize(
    ("text", "mib"), [("512", 512), ("512M", 512), ("2g", 2048), ("1.5GiB", 1536), ("1T", 1 << 20)]
)
def test_memory_sizes(text, mib):
    assert options.memory_size(text) == mib


@pytest.mark.parametrize(
    "option",
    [
        *("--cpus=0", "--cpus=256", "--cpus=two", "--memory=1M", "--memory=lots"),
        *("--timeout=0", "--timeout=nan", "--timeout=inf", "--timeout=soon"),
        *("--copy=", "--output=", f"--memory={10**400}"),
    ],
)
def test_bad_option_is_named(option, capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.build_parser().parse_args(["run", option, "--", "true"])
    assert f"argument {option.partition('=')[0]}" in capsys.readouterr().err


def test_options_after_the_command_belong_to_it():
    arguments = cli.build_parser().parse_args(["run", "--", "rm", "--", "--linux"])
    assert options.command_from(arguments) == ["rm", "--", "--linux"]
    assert not arguments.linux


def test_no_command():
    result = abel("run")
    assert result.returncode == cli.FAILURE_STATUS
    assert result.stderr == "abel: no command to run: give one after --\n"


@pytest.mark.parametrize(
    ("machine", "threads"),
    [
        (qemu.Machine(cpus=4), "multi"),
        (qemu.Machine(cpus=4, icount=True), "single"),
        (qemu.Machine(cpus=80), "single"),
        (qemu.Machine(cpus=80, parallel=True), "multi"),
    ],
)
def test_machines_have_no_network_and_the_right_threads(machine, threads, monkeypatch):
    monkeypatch.setattr(qemu, "host_cores", lambda: 2)
    line = " ".join(qemu.command_line(machine, Path("initramfs")))
    assert " -nic none " in line
    assert f" tcg,thread={threads} " in line


def test_hang_shows_the_last_lines_and_leaves_no_process(instead_of_qemu, tmp_path):
    instead_of_qemu(f"echo $$ >{tmp_path}/pid; seq 100; exec sleep 1000")
    result = abel("run", "--timeout=1", "--", "true")
    assert result.returncode == cli.FAILURE_STATUS
    assert result.stderr.startswith("abel: timed out after 1 s. Last console lines:\n  71\n")
    assert result.stderr.endswith("  100\n")
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_hang_shows_no_binary_data(instead_of_qemu):
    instead_of_qemu(r"printf '\33[1mbold\r\nfrom \0\a x \376 to\n'; exec sleep 1000")
    result = abel("run", "--timeout=1", "--", "true")
    assert result.stderr.endswith("lines:\n  bold\n  from [binary data] to\n")


def test_sigkill_leaves_no_process_and_no_file(instead_of_qemu, tmp_path, monkeypatch):
    instead_of_qemu("echo $$; exec sleep 60")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    command = [sys.executable, "-m", "abel", "run", "--console", "--", "true"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        machine = os.pidfd_open(int(process.stderr.readline()))
        process.kill()
    assert select.select([machine], [], [], 30)[0]
    os.close(machine)
    assert not any(scratch.iterdir())


def test_panic_is_shown_from_its_first_line(instead_of_qemu):
    instead_of_qemu("echo booting; echo 'panic: the cause'; seq 100; exit 3")
    result = abel("run", "--", "true")
    assert result.returncode == cli.FAILURE_STATUS
    assert result.stderr.startswith("abel: the kernel panicked. Last console lines:\n  panic: the")


def test_power_off_without_a_status_is_no_success(instead_of_qemu):
    instead_of_qemu("exit 0")
    result = abel("run", "--", "true")
    assert result.returncode == cli.FAILURE_STATUS
    assert "stopped early" in result.stderr


def test_missing_kernel(small_build):
    (small_build / "kernel.elf").unlink()
    assert "kernel.elf does not exist: run make" in abel("run", "--", "true").stderr
