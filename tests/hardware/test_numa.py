"""Where memory comes from, as seen from outside the machine, and the topology that programs see."""

import re
from collections import Counter
from pathlib import Path

import pytest

from abel import qemu
from abel.guest import job

CPUS, NODES, NODE_MIB = 8, 4, 96

# Linux takes long to boot on many CPUs.
pytestmark = pytest.mark.parametrize(
    "kernel",
    [
        pytest.param("abel", marks=pytest.mark.abel),
        pytest.param("linux", marks=[pytest.mark.linux, pytest.mark.exhaustive]),
    ],
)


def test_pages_come_from_the_node_of_the_core_that_faults(kernel, monitor, compile_for_guest):
    program = compile_for_guest(Path(__file__).with_name("touch_pages.c"))
    initramfs = job.initramfs_with([], {program.name: program}, qemu.MAXIMUM_INITRAMFS)
    machine = qemu.Machine(
        kernel, CPUS, NODES * NODE_MIB, sockets=NODES, qemu_options=monitor.options
    )
    with qemu.boot(machine, initramfs) as guest:
        guest.expect("# ")
        guest.send(f"{program.name}\r")
        pages = int(guest.expect(r"signed (\d+) pages")[1])
        memory = monitor.saved_by("pmemsave", val=0, size=NODES * NODE_MIB << 20)

    placed = Counter(
        (int(found[1]), found.start() // (NODE_MIB << 20))
        for found in re.finditer(rb"touched by CPU (\d+)\.", memory)
        if found.start() % 4096 == 2048
    )
    assert placed == {(cpu, cpu * NODES // CPUS): pages for cpu in range(CPUS)}


def test_sweep_adds_a_socket_at_a_time(kernel):
    command = ["env", "BENCHMARKS=openbench", "sweep", "--mode=anyfd", "--operations=2"]
    output = qemu.run(qemu.Machine(kernel, cpus=12, sockets=4), command).check().stdout.decode()
    assert re.findall(r"openbench,anyfd,(\d+)", output) == ["1", "3", "6", "9", "12"]
    assert "12 CPUs, 4 sockets" in output
