"""The check that the kernel's dependencies point one way."""

import subprocess
import sys

import pytest

from abel.base.paths import ROOT

TREE = {
    "kernel/lib/low.cc": "int low() { return 1; }",
    "fs/vfs/high.hh": "int high();",
    "fs/vfs/high.cc": "int low(); int high() { return low(); }",
}


def check(tree, planted, flags=()):
    for name, text in (TREE | planted).items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text + "\n")
    for source in tree.rglob("*.cc"):
        subprocess.run(["g++", *flags, "-I", tree, "-c", source, "-o", f"{source}.o"], check=True)
    command = [sys.executable, ROOT / "scripts/layers.py", "--root", tree, tree]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == bool(result.stderr)
    return result.stderr


def test_downward_uses_pass(tmp_path):
    assert check(tmp_path, {}) == ""


def test_an_upward_include_is_caught(tmp_path):
    complaint = check(tmp_path, {"vm/space/planted.cc": '#include "fs/vfs/high.hh"'})
    assert complaint == "vm/space/planted.cc includes fs/vfs/high.hh, which is in a higher layer\n"


@pytest.mark.parametrize("flags", [(), ("-O2", "-flto")])
def test_an_upward_call_is_caught(tmp_path, flags):
    complaint = check(
        tmp_path, {"vm/space/planted.cc": "int high(); int f() { return high(); }"}, flags
    )
    assert complaint.startswith("vm/space/planted.cc uses high(), of fs/vfs/high.cc, which is in")


def test_a_folder_outside_the_list_is_caught(tmp_path):
    assert "vm/new/planted.hh is in no layer" in check(tmp_path, {"vm/new/planted.hh": ""})
