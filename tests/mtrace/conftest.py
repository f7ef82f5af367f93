import subprocess
from pathlib import Path

import pytest

from abel.base.paths import ROOT

SOURCE = Path(__file__).with_name("planted.c")


def _compile(source, tmp_path_factory):
    program = tmp_path_factory.mktemp("mtrace") / source.stem
    flags = ["-static", "-no-pie", "-fno-pie", "-O2", "-g", "-Wall", "-Wextra", "-D_GNU_SOURCE"]
    subprocess.run(
        ["musl-gcc", *flags, f"-I{ROOT}/libc/include", source, "-o", program], check=True
    )
    return program


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A guest program that shares memory in known ways."""
    return _compile(SOURCE, tmp_path_factory)


@pytest.fixture(scope="session")
def waiting(tmp_path_factory):
    """A guest program whose threads wait for each other in known ways."""
    return _compile(SOURCE.with_name("waiting.c"), tmp_path_factory)


@pytest.fixture(scope="session")
def planted_at():
    """The source line of each planted write."""
    lines = enumerate(SOURCE.read_text().splitlines(), 1)
    return {
        line.split()[-2]: f"{SOURCE.relative_to(ROOT)}:{number}"
        for number, line in lines
        if "/* planted: " in line
    }
