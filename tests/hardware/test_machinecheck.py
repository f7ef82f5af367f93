"""machinecheck passes a sound machine, and names what is wrong with one that is not."""

import re
import subprocess
from pathlib import Path

import pytest

from abel import qemu
from abel.base.paths import ROOT

pytestmark = pytest.mark.abel

COMPLAINTS = {
    "cores": "CPUs 0 and 1 both ran on APIC ID 0",
    "clocks": r"CPU 1 is at least \d{11} ns ahead of CPU 0",
    "memory": r"only \d% of CPU 0's pages came from its node, 0",
    "shootdowns": r"CPU \d read a page that had been unmapped",
}


@pytest.fixture(scope="module")
def blocks(tmp_path_factory):
    """What it prints for the machine as it is, and then with each fault planted."""
    probe = tmp_path_factory.mktemp("faulty") / "machineprobe"
    sources = [*ROOT.glob("user/machine/*.c"), ROOT / "user/lib/cpus.c"]
    wraps = "-Wl,--wrap=sched_setaffinity,--wrap=clock_gettime,--wrap=mmap"
    flags = ["-static", "-O1", "-D_GNU_SOURCE", f"-I{ROOT}/user", wraps, "-o", probe]
    subprocess.run(["musl-gcc", *flags, *sources, Path(__file__).with_name("faulty.c")], check=True)
    script = """
        machinecheck "$@"; printf "status $?\\0"
        cp machineprobe /bin
        for fault; do FAULT=$fault machinecheck $fault; printf "status $?\\0"; done
    """
    machine = qemu.Machine(cpus=2, sockets=2, memory_mib=256)
    result = qemu.run(machine, ["sh", "-c", script, "sh", *COMPLAINTS], {probe.name: probe})
    return dict(zip(["none", *COMPLAINTS], result.stdout.decode().split("\0"), strict=False))


def test_a_sound_machine_passes(blocks):
    block = blocks["none"]
    assert re.findall(r"^(\w+) +ok ", block, re.MULTILINE) == list(COMPLAINTS), block
    assert block.endswith("All passed.\n======== machine check: to here ========\nstatus 0")
    assert "Abel: 2 cores, 2 sockets" in block and "local on 2 nodes" in block
    assert "# clock: tsc (calibrated by the HPET)\n" in block


@pytest.mark.parametrize("fault", COMPLAINTS)
def test_a_planted_fault_is_named(blocks, fault):
    assert re.search(f"^{fault} +FAILED +{COMPLAINTS[fault]}$", blocks[fault], re.MULTILINE)
    assert f"These FAILED: {fault}\n" in blocks[fault] and blocks[fault].endswith("status 1")


def test_frequency_counts_an_addition_as_a_cycle():
    """An instruction takes 4 ns here, and one in a hundred belongs to the loop."""
    machine = qemu.Machine(cpus=1, icount=True, icount_shift=2)
    output = qemu.run(machine, ["machineinfo"]).check().stdout.decode()
    found = re.search(r"# frequency: (\d+) MHz on one core and (\d+) MHz on all\n", output)
    assert [*map(int, found.groups())] == pytest.approx([250, 250], rel=0.02)
