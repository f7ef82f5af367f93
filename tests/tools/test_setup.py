"""scripts/setup.sh, on a machine that has next to nothing."""

import shutil
import subprocess

import pytest

from abel.base.paths import ROOT


@pytest.fixture
def set_up(tmp_path):
    (tmp_path / "scripts").mkdir()
    script = shutil.copy(ROOT / "scripts/setup.sh", tmp_path / "scripts")
    (path := tmp_path / "bin").mkdir()
    for tool in ("dirname", "env", "flock", "mkdir", "uname"):
        (path / tool).symlink_to(shutil.which(tool))

    def run(**stand_ins):
        for name, body in stand_ins.items():
            program = path / name.replace("_", "-")
            program.write_text(f"#!/bin/sh\n{body}\n")
            program.chmod(0o755)
        return subprocess.run([script], env={"PATH": path}, capture_output=True, text=True)

    return run


def test_without_apt_it_lists_the_packages(set_up):
    result = set_up()
    assert result.returncode != 0
    assert {"g++", "musl-tools", "qemu-system-x86", "python3-venv"} <= set(result.stderr.split())
    assert "no apt" in result.stderr


def test_ordinary_user_is_told_first_and_goes_through_sudo(set_up):
    result = set_up(id="echo 1000", apt_get="exit 1", sudo='echo "sudo $*"; exit 1')
    announcement, *calls = result.stderr.splitlines()
    assert announcement.startswith("Installing with apt: make g++")
    assert any(call.startswith("sudo") and "apt-get install" in call for call in calls)
    assert "apt failed" in result.stderr
    assert result.returncode != 0
