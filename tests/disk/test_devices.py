"""Disks as files in /dev."""

import random

import pytest

from abel import qemu
from abel.crash.tester import MEBIBYTE, partition
from abel.guest import disks
from abel.guest.disks import Disk


def run(kernel, attached, script, files=None, cpus=2):
    machine = qemu.Machine(kernel, cpus=cpus, disks=attached)
    return qemu.run(machine, ["sh", "-ec", script], files).check()


def test_any_bytes_of_any_disk_are_read_and_written(kernel, tmp_path):
    dice = random.Random(1)
    old, new = dice.randbytes(MEBIBYTE), dice.randbytes(300_001)
    kinds = [(bus, size) for bus in disks.BUSES for size in (512, 4096)]
    attached = [Disk(tmp_path / f"{bus}{size}", bus, None, sector_size=size) for bus, size in kinds]
    for disk in attached:
        disk.image.write_bytes(old)
    script = f"""for disk in {" ".join(disks.guest_name(attached, disk) for disk in attached)}; do
      taskset 2 dd if=new of=$disk bs=300001 seek=777 oflag=seek_bytes conv=fsync status=none
      dd if=$disk bs=5000 skip=1 count=1 status=none
      blockdev --getss $disk >&2
      dd if=new of=$disk bs=4096 seek=256 2>&1 | grep -q 'No space'
    done"""
    result = run(kernel, attached, script, {"new": new})
    wanted = old[:777] + new + old[777 + len(new) :]
    assert result.stdout == wanted[5000:10000] * len(kinds)
    assert result.stderr.split() == [b"%d" % size for _, size in kinds]
    assert all(disk.image.read_bytes() == wanted for disk in attached)


@pytest.mark.abel
def test_partitions_come_from_either_table_and_boot_writes_nothing(tmp_path):
    attached = [Disk(tmp_path / bus, bus, None) for bus in disks.BUSES]
    for disk in attached:
        partition(disk.image, [MEBIBYTE, 3 * MEBIBYTE])
        with disk.image.open("r+b") as image:
            image.seek(2 * MEBIBYTE)
            image.write(b"second\n")
            if disk.bus == "virtio":
                image.seek(1100)
                image.write(b"damage")
    before = [disk.image.read_bytes() for disk in attached]
    result = run("abel", attached, "head -qn1 /dev/nvme0n1p2 /dev/vda2; tail -n+3 /proc/partitions")
    lines = result.stdout.decode().splitlines()
    assert lines[:2] == ["second", "second"]
    assert [line.split() for line in lines[2:]] == [
        ["259", "0", "6144", "nvme0n1"],
        ["259", "1", "1024", "nvme0n1p1"],
        ["259", "2", "3072", "nvme0n1p2"],
        ["254", "0", "6144", "vda"],
        ["254", "1", "1024", "vda1"],
        ["254", "2", "3072", "vda2"],
    ]
    assert "using the backup" in result.console
    assert [disk.image.read_bytes() for disk in attached] == before


@pytest.mark.abel
@pytest.mark.parametrize("bus", disks.BUSES)
def test_each_core_has_a_queue(bus, make_image):
    disk = Disk(make_image(4), bus, None)
    script = f"""dmesg | grep -o '[0-9]* queues'
      for core in $(seq 0 11); do
        taskset -c $core head -c 2000 {disks.guest_name([disk], disk)}
      done | wc -c"""
    assert run("abel", [disk], script, cpus=12).stdout == b"12 queues\n24000\n"


@pytest.mark.abel
def test_a_mounted_disk_cannot_be_written_or_mounted_again(make_image):
    script = """mkdir other; ! mount -t ext4 /dev/nvme0n1 other; ! sh -c ': >/dev/nvme0n1'
      head -c 1 /dev/nvme0n1 >/dev/null; ! mount -t ext4 /dev/null other
      umount /mnt; mount -t ext4 /dev/nvme0n1 other; ls other"""
    result = run("abel", [Disk(make_image(4))], script)
    assert result.stdout == b"lost+found\n"
    assert result.stderr.count(b"busy") == 2
    assert b"Block device required" in result.stderr
