"""The scheduler balances by weight between busy cores of different sockets."""

import pytest

from abel import qemu

pytestmark = pytest.mark.abel


def test_a_heavy_task_crosses_to_a_lighter_socket():
    machine = qemu.Machine(cpus=4, sockets=2)
    qemu.run(machine, ["guesttest", "fairness.heavy_tasks_get_cpus_of_their_own"]).check()
