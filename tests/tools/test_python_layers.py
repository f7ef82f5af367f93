"""The check that the imports of the `abel` package point one way."""

import subprocess
import sys

import pytest

from abel.base.paths import ROOT


def check_planted(tree, name, source):
    (tree / name).parent.mkdir(parents=True, exist_ok=True)
    (tree / name).write_text(source)
    command = [sys.executable, ROOT / "scripts/python_layers.py", tree]
    result = subprocess.run(command, capture_output=True, text=True)
    return result.returncode, result.stderr.removeprefix(f"{tree}/")


@pytest.mark.parametrize(
    ("name", "source", "line", "imported"),
    [
        ("guest/planted.py", "import abel.qemu", 1, "abel.qemu"),
        ("guest/planted.py", "from abel import base, qemu", 1, "abel.qemu"),
        ("guest/planted.py", "def f():\n    from abel.cli import main", 2, "abel.cli.main"),
        ("guest/__init__.py", "from .. import qemu", 1, "abel.qemu"),
        ("guest/deep/planted.py", "from ...report import plot", 1, "abel.report.plot"),
    ],
)
def test_an_upward_import_is_caught(tmp_path, name, source, line, imported):
    complaint = f"{name}:{line}: guest imports {imported}, which is not below it\n"
    assert check_planted(tmp_path, name, source) == (1, complaint)


def test_other_imports_pass(tmp_path):
    source = "import os\nfrom abel.base import cpio\nfrom . import job\nfrom ..debian import apt"
    assert check_planted(tmp_path, "guest/planted.py", source) == (0, "")


def test_a_new_package_must_be_given_a_place(tmp_path):
    complaint = "novel/planted.py is in no layer: add novel to python_layers.py\n"
    assert check_planted(tmp_path, "novel/planted.py", "") == (1, complaint)
