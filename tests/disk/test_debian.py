"""Debian boots from a disk."""

import os
import shutil
import subprocess

import pytest

from abel import qemu
from abel.base.paths import CACHE, ROOT
from abel.guest.disks import Disk
from abel.guest.e2fs import complaints_of_fsck

from .disk_tools import debugfs

pytestmark = [pytest.mark.abel, pytest.mark.exhaustive]


@pytest.fixture
def debian():
    root, unfinished = CACHE / "debian-root", CACHE / "debian-root.part"
    if os.geteuid() != 0:
        pytest.skip("debootstrap needs root")
    if not root.exists():
        shutil.rmtree(unfinished, ignore_errors=True)
        subprocess.run([ROOT / "scripts/debian-root.sh", unfinished], check=True)
        unfinished.rename(root)
    return root


def test_root_logs_in_and_powers_off(debian, make_image):
    image = make_image(600, "-d", debian)
    machine = qemu.Machine(cpus=2, timeout=900, disks=[Disk(image)])
    with qemu.boot(qemu.with_root_on_disk(machine)) as guest:
        guest.expect("debian login: ")
        guest.send("root\n")
        guest.expect("root@debian:~# ")
        guest.send("dpkg --verify bash && /sbin/runlevel >notes; poweroff\n")
        assert guest.wait() == 0
    assert complaints_of_fsck(image) is None
    assert debugfs(image, "cat /root/notes").endswith("N 2\n")
