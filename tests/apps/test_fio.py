"""Debian's fio writes through each asynchronous engine, and verifies what it reads back."""

import json

import pytest

from abel import qemu
from abel.debian import packages

JOBS = {
    "ring": "--ioengine=io_uring",
    "registered": "--ioengine=io_uring --fixedbufs --registerfiles --fsync=8",
    "workers": "--ioengine=io_uring --force_async=1 --nonvectored=0",
    "polled": "--ioengine=io_uring --sqthread_poll=1",
    "aio": "--ioengine=libaio --fsync=8",
    "reaped": "--ioengine=libaio --userspace_reap --iodepth_batch_complete_min=0",
}
KIB = 512


@pytest.mark.abel
def test_fio_verifies():
    common = f"--rw=randwrite --bs=4k --size={KIB}k --iodepth=16 --verify=crc32c --thread"
    jobs = " ".join(f"--name={name} {options} --stonewall" for name, options in JOBS.items())
    command = ["/usr/bin/fio", "--output-format=json", *common.split(), *jobs.split()]
    machine = qemu.Machine(memory_mib=2048, timeout=600)
    output = qemu.run(machine, command, packages.files_for(["fio"])).check().stdout.decode()
    found = {
        job["jobname"]: (job["error"], job["write"]["io_kbytes"], job["read"]["io_kbytes"])
        for job in json.loads(output[output.index("{") :])["jobs"]
    }
    assert found == dict.fromkeys(JOBS, (0, KIB, KIB))
