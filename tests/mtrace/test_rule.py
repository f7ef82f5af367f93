"""The rule itself, on 8 cores: work that commutes shares no line that it writes."""

import pytest

from abel import qemu
from abel.mtrace import ranking, sharing

CORES = 8
OPERATIONS = 2000  # on each core

# Ticks, and the barrier that ends a window, share lines too, but a few times in a window. Each
# limit is about half as much again as was measured.
MOST_TRANSFERS_OF_A_LINE = 45
MOST_TRANSFERS = {
    "statbench fstatx": 150,
    "openbench anyfd": 180,
    "anyfd openbench lowest": 180,
    "mapbench local": 370,
    "commutebench lookup": 160,
    "commutebench names": 400,
    "commutebench pread": 130,
    "commutebench pwrite": 140,
    "commutebench map": 400,
    "commutebench lock-files": 160,
    "commutebench lock-ranges": 160,
    "commutebench move": 280,
    "commutebench rings": 400,
    "commutebench truncate": 580,
}
COMMUTING = list(MOST_TRANSFERS)
POSIX = ["statbench fstat", "statbench fstat-shared", "openbench lowest"]

pytestmark = pytest.mark.abel


@pytest.fixture(scope="module")
def windows():
    cases = COMMUTING + POSIX
    options = f"--cores {CORES} --operations {OPERATIONS} --warmup 0.03 --take-turns"
    script = "\n".join(f"{' --mode '.join(case.rsplit(' ', 1))} {options}" for case in cases)
    machine = qemu.Machine(cpus=CORES, timeout=600)
    result, windows = sharing.run(machine, ["sh", "-ec", script], most_lines=5)
    result.check()
    assert all(window.operations == CORES * OPERATIONS for window in windows)
    return dict(zip(cases, windows, strict=True))


@pytest.mark.parametrize("case", COMMUTING)
def test_commuting_work_shares_no_written_line(windows, case):
    window = windows[case]
    description = "\n".join(ranking.describe(window))
    assert all(line.transfers <= MOST_TRANSFERS_OF_A_LINE for line in window.lines), description
    # Nor may it spread its sharing thinly over many lines.
    assert window.transfers <= MOST_TRANSFERS[case], description


@pytest.mark.parametrize("case", POSIX)
def test_posix_mode_shares_a_line_in_every_operation(windows, case):
    assert windows[case].lines[0].transfers >= OPERATIONS
    assert windows[case].transfers >= 0.9 * windows[case].operations
