"""What the kernel maps, as QEMU reads it from the page tables."""

import re
from typing import NamedTuple

import pytest

from abel import qemu

pytestmark = pytest.mark.abel

DIRECT_MAP, PAGE_ARRAY, IMAGE = 0xFFFF_8000_0000_0000, 0xFFFF_C000_0000_0000, 0xFFFF_FFFF_8000_0000
PAGE, LARGE_PAGE, DESCRIPTOR = 1 << 12, 1 << 21, 64
LOCAL_APIC = 0xFEE0_0000


class Mapping(NamedTuple):
    virtual: int
    physical: range
    flags: str  # X: no execute, P: large, C: uncached, T: write-through, W: writable

    @property
    def is_cached(self):
        return not {"C", "T"} & {*self.flags}


def kernel_mappings(machine, monitor):
    with qemu.boot(machine) as guest:
        guest.expect("Abel:~# ")
        entries = re.findall(r"\b(ffff\w+): (\w+) (\S+)", monitor.ask("info tlb"))
    found = []
    for virtual, physical, flags in entries:
        start = int(physical, 16)
        size = LARGE_PAGE if "P" in flags else PAGE
        found.append(Mapping(int(virtual, 16), range(start, start + size), flags))
    return found


def covering(mappings, address):
    return [mapping for mapping in mappings if address in mapping.physical]


def test_only_ram_is_cached_and_code_has_no_writable_alias(monitor):
    size = 256 << 20
    machine = qemu.Machine(memory_mib=size >> 20, qemu_options=monitor.options)
    mappings = kernel_mappings(machine, monitor)
    assert max(mapping.physical.stop for mapping in mappings if mapping.is_cached) <= size
    assert not covering(mappings, 0xA0000)  # video memory
    assert [len(each.physical) for each in covering(mappings, 0x9000)] == [PAGE]  # MTRRs divide it
    assert [{"C", "T"} <= {*each.flags} for each in covering(mappings, LOCAL_APIC)] == [True]

    code = [each for each in mappings if "X" not in each.flags]
    assert len(code) > 50 and all(each.virtual >= IMAGE for each in code)
    start, end = code[0].physical.start, code[-1].physical.stop
    aliases = [
        each for each in mappings if each.physical.start < end and each.physical.stop > start
    ]
    assert not [each for each in aliases if "W" in each.flags]


def test_writes_to_the_framebuffer_are_combined(after_grub, monitor):
    machine = qemu.Machine(memory_mib=128, qemu_options=[*monitor.options, "-device", "VGA"])
    machine = after_grub(machine, "insmod vbe; set gfxpayload=640x480x32")
    mappings = kernel_mappings(machine, monitor)
    # The kernel gives the attribute table's entry for write-through that type instead.
    combined = [each for each in mappings if "T" in each.flags and "C" not in each.flags]
    assert sum(len(each.physical) for each in combined) == 640 * 480 * 4


def test_page_descriptors_lie_on_their_own_node(monitor):
    """The firmware lists two nodes as one range of RAM below 2 GiB, and two as one above 4 GiB."""
    machine = qemu.Machine(cpus=4, sockets=4, memory_mib=4096, qemu_options=monitor.options)
    places = [
        ((each.virtual - PAGE_ARRAY) // DESCRIPTOR * PAGE >> 30, each.physical.start >> 30)
        for each in kernel_mappings(machine, monitor)
        if PAGE_ARRAY <= each.virtual < PAGE_ARRAY + (1 << 40)
    ]
    assert {*places} == {(gibibyte, gibibyte) for gibibyte in (0, 1, 4, 5)}


def test_large_machine_with_dirty_ram(tmp_path):
    """Few descriptors are cleared at boot, and the vDSO's pages need theirs."""
    (tmp_path / "ones").write_bytes(b"\xff" * (16 << 20))
    dirty = []
    for start in 1 << 20, 4 << 30:  # where each range's descriptors begin
        dirty += ["-device", f"loader,file={tmp_path}/ones,addr={start},force-raw=on"]
    machine = qemu.Machine(memory_mib=256 << 10, cpus=2, sockets=2, qemu_options=dirty)
    script = "for n in 1 2 3; do date +%s | wc -c; done"
    assert qemu.run(machine, ["sh", "-c", script]).check().stdout == b"11\n" * 3
