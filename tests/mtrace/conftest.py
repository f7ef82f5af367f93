import subprocess
from pathlib import Path

import pytest

from abel.base.paths import ROOT

SOURCE = Path(__file__).with_name("planted.c")


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A guest program that shares memory in known ways."""
    program = tmp_path_factory.mktemp("mtrace") / "planted"
    flags = ["-static", "-no-pie", "-fno-pie", "-O2", "-g", "-Wall", "-Wextra", "-D_GNU_SOURCE"]
    subprocess.run(
        ["musl-gcc", *flags, f"-I{ROOT}/libc/include", SOURCE, "-o", program], check=True
    )
    return program


@pytest.fixture(scope="session")
def planted_at():
    """The source line of each planted write."""
    lines = enumerate(SOURCE.read_text().splitlines(), 1)
    return {
        line.split()[-2]: f"{SOURCE.relative_to(ROOT)}:{number}"
        for number, line in lines
        if "/* planted: " in line
    }
