"""What a call costs, in instructions, does not grow with the number of other objects or waiters."""

from pathlib import Path

import pytest

from abel import qemu

pytestmark = pytest.mark.abel

FEW = 50
MANY = {
    "ranges": 3000,
    "locked-files": 3000,
    "semaphores": 2000,
    "segments": 2000,
    "reservations": 3000,
    "truncations": 6000,
    "connections": 30_000,  # more than there are ephemeral ports
    "flock-waiters": 600,
    "range-waiters": 600,
    "pipe-readers": 600,
    "process-clock": 2000,
    "groups": 1500,
    "sysinfo": 600,
    "proc-listing": 1500,
    "emptied-directory": 40_000,
    "closed-descriptors": 90_000,
    "ready-items": 20_000,
}


@pytest.fixture(scope="module")
def costs(compile_for_guest):
    program = compile_for_guest(Path(__file__).with_name("costs.c"))
    script = "".join(f"./costs {job} {FEW}; ./costs {job} {many}\n" for job, many in MANY.items())
    machine = qemu.Machine(icount=True, timeout=300)
    result = qemu.run(machine, ["sh", "-ec", script], {"costs": program}).check()
    times = [int(word) for word in result.stdout.split()]
    return dict(zip(MANY, zip(times[::2], times[1::2], strict=True), strict=True))


@pytest.mark.parametrize("job", MANY)
def test_cost_is_flat(costs, job):
    among_few, among_many = costs[job]
    assert among_many < 3 * among_few
