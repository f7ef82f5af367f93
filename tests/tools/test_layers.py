"""The check that the kernel's dependencies point one way."""

import shutil
import subprocess
import sys

from abel.paths import ROOT


def check(tree):
    command = [sys.executable, ROOT / "scripts/layers.py", tree]
    return subprocess.run(command, capture_output=True, text=True)


def test_an_upward_include_is_caught(tmp_path):
    for folder in ("kernel", "vm", "fs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    assert check(tmp_path).stderr == ""
    (tmp_path / "vm/planted.cc").write_text('#include "fs/file.hh"\n')
    result = check(tmp_path)
    assert result.returncode == 1
    assert result.stderr == "vm/planted.cc (address spaces) includes fs/file.hh (files)\n"
