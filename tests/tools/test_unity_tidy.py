"""clang-tidy reports the same about sources that are joined as about each by itself."""

import re
import shutil
import subprocess
import sys

import pytest

from abel.base.paths import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("clang-tidy-19"), reason="make lint installs it")

INCLUDE = '#include "kernel/shared.hh"\n'
CLEAN = {
    "kernel/shared.hh": "#pragma once\nnamespace inner { int used(); }\n",
    "kernel/a.cc": f"{INCLUDE}static int twin;\n",
    "kernel/b.cc": f"{INCLUDE}int b();",
    "kernel/c.cc": f"{INCLUDE}static long twin;\n",
    "kernel/d.cc": f"{INCLUDE}using inner::used;\nint d() {{ return used(); }}\n",
}


def findings(tree, added):
    (tree / "kernel").mkdir()
    for name in CLEAN:
        (tree / name).write_text(CLEAN[name] + added.get(name, ""))
    command = [sys.executable, ROOT / "scripts/unity_tidy.py", "", "-I.", *list(CLEAN)[1:]]
    result = subprocess.run(command, cwd=tree, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (int(bool(result.stdout)), "")
    return set(re.findall(r"(kernel/\S+?:\d+):\d+: error: .* \[([\w-]+)", result.stdout))


def test_private_names_may_clash(tmp_path):
    assert findings(tmp_path, {}) == set()


@pytest.mark.parametrize(
    ("place", "line", "check"),
    [
        ("kernel/shared.hh:3", "inline int* none() { return 0; }", "modernize-use-nullptr"),
        ("kernel/shared.hh:3", "int defined;", "misc-definitions-in-headers"),
        ("kernel/b.cc:2", "int* none = 0;", "modernize-use-nullptr"),
        ("kernel/c.cc:3", "int* none = 0;", "modernize-use-nullptr"),
        ("kernel/a.cc:3", INCLUDE, "readability-duplicate-include"),
        ("kernel/a.cc:3", "using inner::used;", "misc-unused-using-decls"),
        ("kernel/b.cc:2", "not C++", "clang-diagnostic-error"),
    ],
)
def test_planted_finding_is_reported_in_its_place(tmp_path, place, line, check):
    assert findings(tmp_path, {place.partition(":")[0]: line}) == {(place, check)}
