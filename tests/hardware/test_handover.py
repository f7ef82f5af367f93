"""The processors and interrupt controllers, in the states that real firmware leaves them in."""

import re
from contextlib import suppress

import pytest
from acpi_tables import IO_APIC, apic, io_apic, madt

from abel import qemu

pytestmark = pytest.mark.abel

APIC_ID_REGISTER = 0xFEE0_0020


def test_boot_cpu_whose_apic_id_was_moved(after_grub):
    """As on an Opteron. CPUID still gives the old ID, and that tells the CPU's place."""
    machine = after_grub(
        qemu.Machine(cpus=2, sockets=2, memory_mib=256),
        f"write_dword {APIC_ID_REGISTER} {16 << 24}",
        tables=[madt(apic(16), apic(1), io_apic(IO_APIC, 0))],
        script="awk '/apicid|physical id/ { print $NF }' /proc/cpuinfo | xargs; taskset 2 nproc",
    )
    result = qemu.run(machine, [])
    assert (result.stdout, result.console) == (b"0 16 0 1 1 1\n1\n", "")


def test_pin_that_calls_the_firmware_stays_open(after_grub, monitor):
    pin, raises_smi = 20, 0x200
    machine = after_grub(
        qemu.Machine(memory_mib=128, qemu_options=monitor.options),
        f"write_dword {IO_APIC} {0x10 + 2 * pin}; write_dword {IO_APIC + 0x10} {raises_smi}",
    )
    with qemu.boot(machine) as guest:
        guest.expect("Abel:~# ")
        entries = dict(re.findall(r"pin (\d+) +(0x\w+)", monitor.ask("info pic")))
    masked = 1 << 16
    assert int(entries[f"{pin}"], 16) == raises_smi
    assert int(entries[f"{pin + 1}"], 16) & masked


@pytest.mark.exhaustive
def test_remapping_stays_when_the_firmware_chose_x2apic(after_grub, remapping_unit):
    machine = qemu.Machine(
        cpus=2, kernel_options=["nox2apic", "nointremap"], qemu_options=remapping_unit
    )
    result = qemu.run(after_grub(machine, "wrmsr 0x1b 0xfee00d00", script="dmesg"), [])
    assert b"interrupts: x2APIC, remapped" in result.stdout
    assert "nox2apic is refused" in result.console
    assert "nointremap is refused" in result.console


def test_threads_are_found_without_the_topology_leaf():
    machine = qemu.Machine(
        cpus=8,
        cpu_model="Nehalem,level=10",
        qemu_options=["-smp", "8,sockets=2,cores=2,threads=2"],
    )
    script = "cd /sys/devices/system/cpu/cpu7/topology; cat *_siblings_list core_id *package_id"
    assert qemu.run(machine, ["sh", "-c", script]).stdout.split() == [b"4-7", b"6-7", b"1", b"1"]


def test_machine_check_names_its_bank(monitor):
    with qemu.boot(qemu.Machine(cpus=2, qemu_options=monitor.options)) as guest:
        guest.expect("Abel:~# ")
        with suppress(ConnectionError, StopIteration):  # the panic may end QEMU before it answers
            monitor.ask("mce 1 4 0xbe00000000000151 0x5 0x12345000 0x86")
        guest.expect("machine check\nbank 4: status be00000000000151, address 12345000, misc 86\n")
