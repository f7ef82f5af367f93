"""Machines that lack something, and firmware that is odd or wrong."""

import pytest
from acpi_tables import IO_APIC, apic, io_apic, madt, override, x2apic

from abel import qemu
from abel.guest import disks, network
from abel.release import image

pytestmark = pytest.mark.abel

NOTHING = 0xFEC8_0000


@pytest.fixture
def booted_after(tmp_path, monkeypatch):
    """A machine that boots to a shell, once GRUB has run commands that change its firmware."""

    def boot(commands, files=None, options=(), last_command="", **settings):
        def write_tree(contents, root, plain=image.write_tree):
            plain(contents, root)
            menu = root / "boot/grub/grub.cfg"
            entries = menu.read_text().replace("\n}", f"\n{last_command}\n}}")
            menu.write_text(f"{commands}\n{entries}set timeout=0\n")
            for name, data in (files or {}).items():
                (root / name).write_bytes(data)

        monkeypatch.setattr(image, "write_tree", write_tree)
        contents = image.Contents(options=["ip=dhcp"] if "network" in settings else [])
        image.write_iso(contents, tmp_path / "abel.iso")
        medium = ["-cdrom", str(tmp_path / "abel.iso"), *options]
        return qemu.boot(qemu.Machine(medium=medium, **settings))

    return boot


def answer(guest, command):
    guest.expect("Abel:~# ")
    guest.send(f"echo answer=$({command})\r")
    return guest.expect(r"\nanswer=(.*)\n")[1]


def test_odd_interrupt_controllers_and_cpus_that_do_not_start(booted_after):
    table = madt(
        *(x2apic(3), apic(9), apic(1, enabled=False), x2apic(300), apic(2), x2apic(2), apic(0)),
        *(io_apic(NOTHING, 0), io_apic(IO_APIC, 24), override(0, 26), override(4, 28)),
    )
    with booted_after("acpi --exclude=APIC /madt", {"madt": table}, cpus=4) as guest:
        guest.expect("APIC ID 9 did not start: it does not answer")
        guest.expect("APIC ID 300 did not start")
        assert answer(guest, "awk '/^apicid/ { print $3 }' /proc/cpuinfo") == "0 3 2"
        assert answer(guest, "taskset 4 nproc") == "1"
        verdict = answer(guest, "machinecheck cores | grep ^cores")
        assert verdict.startswith("cores FAILED the CPU with APIC ID 9 did not start")


@pytest.mark.exhaustive
def test_usual_address_is_taken(booted_after, monitor):
    options = ["-bios", "OVMF.fd", *monitor.options]
    with booted_after("cutmem 2M 7M", options=options, cpus=2) as guest:
        assert answer(guest, "taskset 2 sh -c 'date +%s | wc -c'") == "11"
        assert b"unimplemented system call" not in monitor.saved_by(
            "pmemsave", val=2 << 20, size=5 << 20
        )


@pytest.mark.exhaustive
def test_nearly_all_memory_is_far_above_a_hole(booted_after):
    low = ["-M", "max-ram-below-4g=128M"]
    machine = {"cpus": 2, "sockets": 2, "memory_mib": 256 << 10}
    with booted_after("cutmem 4G 259G", options=low, **machine) as guest:
        assert 800 < int(answer(guest, "awk '/MemTotal/ { print $2 }' /proc/meminfo")) >> 10 < 1024
        answer(guest, "for n in $(seq 150); do cp /bin/busybox $n; done")  # twice what lies low
        assert answer(guest, "cmp 1 150 && cmp 75 /bin/busybox && ls | wc -l") == "150"


def test_reboot_starts_the_machine_again():
    with qemu.boot(qemu.Machine(cpus=2, qemu_options=["-action", "reboot=reset"])) as guest:
        assert answer(guest, "touch /tmp/mark; ls /tmp") == "mark"
        guest.expect("Abel:~# ")
        guest.send("reboot -f\r")
        assert answer(guest, "ls /tmp; nproc") == "2"


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("option", "mode"),
    [("", "x2APIC, remapped"), ("nointremap", "x2APIC"), ("nox2apic", "xAPIC")],
)
def test_interrupts_arrive_beside_a_remapping_unit(option, mode, remapping_unit):
    machine = qemu.Machine(
        cpus=4,
        quiet=False,
        kernel_options=[option],
        qemu_options=remapping_unit,
        cpu_model=f"{qemu.Machine.cpu_model},tcg-cpuid=off",  # which passes for a real hypervisor
    )
    with qemu.boot(machine) as guest:
        guest.expect(f"interrupts: {mode}\n")
        assert int(answer(guest, "sleep 3; awk '$1 == 0 { print $8 }' /proc/abel/counters")) > 0


@pytest.mark.exhaustive
@pytest.mark.parametrize("card", ["e1000e", "virtio-net"])
def test_card_works_though_the_firmware_left_translation_on(card, booted_after, remapping_unit):
    translate = "write_dword 0xfed90018 0x80000000; read_dword 0xfed9001c"
    machine = {"cpus": 2, "network": network.Network(card)}
    with booted_after("", options=remapping_unit, last_command=translate, **machine) as guest:
        guest.expect(r"0x80000000(?s:.*)x2APIC, remapped")
        lease = "until ifconfig eth0 | grep -o 'addr:10[0-9.]*'; do sleep 0.1; done"
        assert answer(guest, lease) == "addr:10.0.2.15"


@pytest.mark.exhaustive
@pytest.mark.parametrize("bus", disks.BUSES)
def test_disk_interrupts_each_core_through_a_remapping_unit(bus, remapping_unit, tmp_path):
    disk = disks.Disk(tmp_path / "disk", bus, None)
    disk.image.write_bytes(b"x" * 8192)
    machine = qemu.Machine(cpus=4, quiet=False, qemu_options=remapping_unit, disks=[disk])
    read = f"taskset -c $core head -c 1 {disks.guest_name([disk], disk)}"
    result = qemu.run(machine, ["sh", "-c", f"for core in 0 1 2 3; do {read}; done"])
    assert result.stdout == b"xxxx"
    assert "x2APIC, remapped" in result.console


@pytest.mark.exhaustive
def test_more_cpus_than_xapic_can_name(remapping_unit):
    """SeaBIOS hands such a machine over in x2APIC mode."""
    options = [*remapping_unit, "-smp", "288,sockets=8,cores=36"]
    machine = qemu.Machine(cpus=255, memory_mib=4096, timeout=600, qemu_options=options)
    with qemu.boot(machine) as guest:
        assert answer(guest, "nproc; grep ^apicid /proc/cpuinfo | tail -1") == "288 apicid : 483"
        rows = answer(guest, "openbench --cores 288 --operations 2 | cut -d, -f3")
        assert rows == "cores 288 288"
