"""Unmodified programs get the benefit of the rule."""

import subprocess
from pathlib import Path

import pytest

from abel import qemu
from abel.base.paths import ROOT
from abel.guest import copies
from abel.mtrace import count, ranking, sharing

pytestmark = pytest.mark.abel


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    program = tmp_path_factory.mktemp("facilities") / "facilities"
    source = Path(__file__).with_name("facilities.c")
    includes = [f"-I{ROOT}/libc/include", f"-I{ROOT}/user"]
    subprocess.run(["gcc", "-O2", *includes, source, "-o", program], check=True)
    return copies.files_for([program])


def test_spawning_costs_the_same_from_a_large_parent(files):
    result, (small, large) = count.run(qemu.Machine(), ["./facilities", "spawn", "1", "256"], files)
    result.check()
    assert large.kernel < 1.1 * small.kernel


def test_objects_of_their_own_share_no_written_line(files):
    machine = qemu.Machine(cpus=4, timeout=600)
    result, windows = sharing.run(machine, ["./facilities"], files, most_lines=3, kernel_only=True)
    names = result.check().stdout.decode().split()
    shared = [
        "\n".join([name, *ranking.describe(window)])
        for name, window in zip(names, windows, strict=True)
        if not window.operations or window.transfers >= window.operations / 4
    ]
    assert names and not shared, "\n\n".join(shared)
