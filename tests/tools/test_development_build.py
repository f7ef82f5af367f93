"""What `make dev` would run, and that each way to ask for that kernel gets it.

tests/system/test_development_kernel.py builds and boots it, which is too slow for every run.
"""

import os
import re
import shutil
import subprocess

import pytest

from abel import cli
from abel.base.paths import ROOT


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def plan(build, *words):
    """The commands of a build from nothing. `false` is the compiler, for make runs the link."""
    command = [
        "make",
        "-f",
        "Makefile",
        "--dry-run",
        "--keep-going",
        "CROSS_COMPILE=false ",
        *words,
    ]
    result = subprocess.run(
        [*command, f"BUILD={build}", "LWIP_DIR=none", "ZLIB_DIR=none"],
        cwd=ROOT,
        env={"PATH": os.environ["PATH"]},
        capture_output=True,
        text=True,
    )
    return result.stdout.replace("\\\n", "")


@pytest.mark.parametrize("words", ["dev", "DEV=1", "qemu DEV=1"])
def test_build_is_checked_lightly_optimised_and_apart(tmp_path, words):
    commands = plan(tmp_path, *words.split())
    compilations = re.findall(r".*g\+\+ .* -c \S+\.cc .*", commands)
    assert compilations
    for command in compilations:
        assert re.findall(r" (-O\w|-flto|-g\w*|-DABEL_CHECKED)", command) == [
            *("-DABEL_CHECKED", "-Og", "-g")
        ]
    assert f"-o {tmp_path}/dev/kernel.debug" in commands
    assert f"{tmp_path}/initramfs.cpio" in commands
    assert f"{tmp_path}/kernel" not in commands


def test_benchmarks_take_the_optimised_kernel_regardless(tmp_path):
    commands = plan(tmp_path, "bench", "DEV=1")
    assert f"-o {tmp_path}/kernel.debug" in commands
    assert "-Og" not in commands


@pytest.mark.parametrize(
    ("words", "target"),
    [("run --dev true", "dev"), ("shell --dev", "dev"), ("run -- --dev", "all")],
)
def test_wrapper_builds_only_the_kernel_that_it_will_boot(tmp_path, words, target):
    wrapper = shutil.copy(ROOT / "abel", tmp_path)
    write_script(tmp_path / "scripts/setup.sh", "")
    write_script(tmp_path / ".cache/venv/bin/abel", "")
    write_script(tmp_path / "make", 'echo "$@"')
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    result = subprocess.run([wrapper, *words.split()], env=environment, capture_output=True)
    assert result.stderr.decode().split()[-1] == target


@pytest.mark.parametrize("words", ["run --dev true", "shell --dev"])
def test_option_boots_that_kernel(small_build, monkeypatch, capsys, words):
    write_script(small_build / "qemu", 'echo "$@" >"$0.arguments"')
    monkeypatch.setenv("ABEL_QEMU", str(small_build / "qemu"))
    assert cli.main(words.split()) == cli.FAILURE_STATUS
    assert "run make dev first" in capsys.readouterr().err

    (small_build / "dev").mkdir()
    (small_build / "dev/kernel.elf").touch()
    cli.main(words.split())
    assert f"-kernel {small_build}/dev/kernel.elf " in (small_build / "qemu.arguments").read_text()


def test_linux_has_no_such_build(capsys):
    assert cli.main(["run", "--dev", "--linux", "true"]) == cli.FAILURE_STATUS
    assert "give it or --linux, not both" in capsys.readouterr().err
