"""The rule itself, on 8 cores: work that commutes shares no line that it writes."""

import pytest

from abel import qemu
from abel.mtrace import ranking, sharing

CORES = 8
OPERATIONS = 2000  # on each core

# Ticks, and the barrier that ends a window, share lines too, but a few times in a window. A line
# that even one core writes, and another uses, in every twentieth operation is over this limit.
MOST_TRANSFERS = OPERATIONS // 20

COMMUTING = [
    *("statbench fstatx", "openbench anyfd", "mapbench local"),
    *(f"commutebench {mode}" for mode in ("lookup", "names", "pread", "pwrite", "map")),
]
POSIX = ["statbench fstat", "statbench fstat-shared", "openbench lowest"]

pytestmark = pytest.mark.abel


@pytest.fixture(scope="module")
def windows():
    cases = COMMUTING + POSIX
    options = f"--cores {CORES} --operations {OPERATIONS} --warmup 0.03 --take-turns"
    script = "\n".join(f"{case.replace(' ', ' --mode ')} {options}" for case in cases)
    machine = qemu.Machine(cpus=CORES, timeout=600)
    result, windows = sharing.run(machine, ["sh", "-ec", script], most_lines=5)
    result.check()
    assert all(window.operations == CORES * OPERATIONS for window in windows)
    return dict(zip(cases, windows, strict=True))


@pytest.mark.parametrize("case", COMMUTING)
def test_commuting_work_shares_no_written_line(windows, case):
    window = windows[case]
    description = "\n".join(ranking.describe(window))
    assert all(line.transfers < MOST_TRANSFERS for line in window.lines), description
    # Nor may it spread its sharing thinly over many lines.
    assert window.transfers < window.operations, description


@pytest.mark.parametrize("case", POSIX)
def test_posix_mode_shares_a_line_in_every_operation(windows, case):
    assert windows[case].lines[0].transfers >= OPERATIONS
