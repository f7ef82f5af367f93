import itertools
from dataclasses import replace

import pytest

from abel import qemu
from abel.guest import disks
from abel.guest.e2fs import complaints_of_fsck


@pytest.fixture
def make_image(tmp_path):
    numbers = itertools.count()

    def make(mebibytes, *options):
        image = tmp_path / f"disk, {next(numbers)}.img"
        disks.create(image, mebibytes << 20, [str(option) for option in options])
        return image

    return make


@pytest.fixture
def on_disk():
    """Runs a script in /mnt, and returns its output. e2fsck must then find nothing."""

    def run(image, script, files=None, bus="nvme", **settings):
        machine = replace(qemu.Machine(cpus=2, disks=[disks.Disk(image, bus)]), **settings)
        output = qemu.run(machine, ["sh", "-ec", f"cd /mnt\n{script}"], files).check().stdout
        assert complaints_of_fsck(image) is None
        return output.decode()

    return run


@pytest.fixture
def until_power_cut():
    """Runs a script in /mnt, ends the machine when that prints CUT, and returns its output."""

    def run(image, script, kernel="abel", files=None):
        machine = qemu.Machine(kernel, cpus=2, disks=[disks.Disk(image)])
        output = bytearray()

        def listen(data):
            output.extend(data)
            if b"CUT\n" in output:
                raise InterruptedError

        command = ["sh", "-ec", f"cd /mnt\n{script}\nsleep 100"]
        with pytest.raises(InterruptedError):
            qemu.run(machine, command, files, on_stdout=listen).check()
        return output.decode()

    return run
