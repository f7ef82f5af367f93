"""The shards of the network stack, on the card that turns frames back."""

import re
from pathlib import Path

import pytest

from abel import qemu
from abel.mtrace import ranking, sharing

pytestmark = pytest.mark.abel
TWIN = "192.0.2.2"


def mirrored(cpus, **changes):
    return qemu.Machine(cpus=cpus, kernel_options=["ip=mirror"], **changes)


@pytest.fixture(scope="module")
def twin(compile_for_guest):
    return compile_for_guest(Path(__file__).with_name("twin.c"))


@pytest.mark.parametrize(
    ("cpus", "sanitized", "checks"),
    [(3, True, "stream stealing neglect shared-port"), (8, False, "ports stream stealing")],
)
def test_twin(twin, cpus, sanitized, checks):
    script = f"for check in {checks}; do ./twin $check; done"
    machine = mirrored(cpus, sanitized=sanitized, timeout=300)
    qemu.run(machine, ["sh", "-exc", script], {"twin": twin}).check()


def test_ping():
    script = f"ping -c 1 {TWIN}; ping -c 1 -s 9000 {TWIN}; ping -c 1 127.0.0.1; ping6 -c 1 ::1"
    output = qemu.run(mirrored(2), ["sh", "-ec", script]).check().stdout.decode()
    assert output.count("ttl=64") == 4


@pytest.mark.parametrize(
    "count", [2000, pytest.param(100_000, marks=pytest.mark.exhaustive)], ids=str
)
def test_short_connections_leave_no_memory_behind(count):
    run = f"netbench --address {TWIN} --mode connect --cores 2 --operations"
    free = "echo 3 >/proc/sys/vm/drop_caches; grep MemFree /proc/meminfo"
    script = f"{run} 500; {free}; {run} {count // 2}; {free}"
    output = qemu.run(mirrored(2, timeout=900), ["sh", "-ec", script]).check().stdout.decode()
    before, after = map(int, re.findall(r"MemFree: +(\d+)", output))
    assert before - after < 256


def test_shards_share_no_written_line():
    """Ticks, and the barrier that ends a window, share lines a few times in a window."""
    cores, operations = 4, 400
    options = f"--cores {cores} --operations {operations} --warmup 0.03 --take-turns"
    command = f"netbench --address {TWIN} --mode connect,request,udp {options}".split()
    result, windows = sharing.run(mirrored(cores, timeout=600), command, most_lines=5)
    result.check()
    assert [window.operations for window in windows] == 3 * [cores * operations]
    for window in windows:
        assert window.transfers < operations / 2, "\n".join(ranking.describe(window))
