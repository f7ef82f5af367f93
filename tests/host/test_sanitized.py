"""Runs each TEST of the C++ files here, which `make host-tests` builds, under each sanitizer."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from abel.paths import built

NAMES = [
    name
    for source in sorted(Path(__file__).parent.glob("*_test.cc"))
    for name in re.findall(r"^TEST\((\w+)\)", source.read_text(), re.MULTILINE)
]


@pytest.mark.parametrize("sanitizer", ["thread", "address"])
@pytest.mark.parametrize("name", NAMES)
def test_kernel_structure(name, sanitizer):
    # GCC 12's sanitizers cannot start under the wider address randomisation of newer hosts.
    fixed = ["setarch", "--addr-no-randomize"]
    if subprocess.run([*fixed, "true"], capture_output=True).returncode != 0:
        fixed = []
    result = subprocess.run(
        [*fixed, built(f"host/{sanitizer}/tests.elf"), name],
        env=os.environ | {"TSAN_OPTIONS": "halt_on_error=1"},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert result.returncode == 0, result.stderr
