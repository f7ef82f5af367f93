"""A call that fails, for want of memory or at a bad buffer, has consumed and created nothing."""

import pytest

from abel import qemu


@pytest.mark.abel
@pytest.mark.parametrize(
    "program",
    [
        "splice_until_refused file",
        "splice_until_refused socket",
        "spawn_until_refused",
        "read_into_bad_buffers",
    ],
)
def test_a_failing_call_does_nothing(program):
    machine = qemu.Machine(cpus=1, memory_mib=32)
    qemu.run(machine, ["guesttest", "--program", *program.split()]).check()
