"""Count mode sees what instructions hide, in work whose answer is known."""

import pytest

from abel import qemu
from abel.mtrace import count, session

SCRIPT = (
    "./planted lines lines none shootdown; callbench --mode pipe-echo --cores 1 --operations 100"
)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("abel", marks=pytest.mark.abel),
        pytest.param("linux", marks=[pytest.mark.linux, pytest.mark.exhaustive]),
    ],
)
def windows(request, planted):
    command = session.whole_command(request.param, ["sh", "-c", SCRIPT])
    # Without FSGSBASE, a switch between threads has to write an MSR.
    machine = qemu.Machine(request.param, cpus=2, cpu_model="max,la57=off,fsgsbase=off")
    result, found = count.run(
        machine, command, {"planted": planted}, late_start=True, with_hidden=True
    )
    result.check()
    return [window.hidden for window in found]


def test_lines_are_distinct_in_each_operation(windows):
    # A tick may fall in one of the two.
    assert min(windows[:2]) == count.Hidden(0, 0, 0, 0, 0, lines=11_000, footprint=110)


def test_a_shootdown_is_an_interrupt_and_flushes(windows):
    quiet, shootdown = windows[2:4]
    assert quiet.ipis == quiet.tlb_flushes == quiet.page_flushes == 0
    assert shootdown.ipis == 1
    assert shootdown.tlb_flushes + shootdown.page_flushes == 2


def test_a_round_trip_between_processes_is_two_switches(windows):
    trip = windows[-1].per_operation(100)
    assert trip.cr3_writes == trip.tlb_flushes == pytest.approx(2, abs=0.1)
    assert trip.msr_writes == pytest.approx(2, abs=0.1)
