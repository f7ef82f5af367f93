"""A serial line that is slower than its writer. QEMU's stalls when nobody reads its output."""

import fcntl
import re
import struct
import termios
import time

import pytest

from abel import qemu

pytestmark = pytest.mark.abel

PIPE_SIZE = 4096


def await_full_pipe(guest):
    pipe = guest._screen
    deadline = time.monotonic() + 60
    while struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))[0] < PIPE_SIZE:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def run_with_a_stall(script):
    """Reads nothing until a while after the guest has filled the pipe. Returns all the output."""
    machine = qemu.Machine("abel", cpus=1)
    with qemu.boot(machine, qemu.initramfs_for(machine, ["sh", "-c", script], None)) as guest:
        fcntl.fcntl(guest._screen, fcntl.F_SETPIPE_SZ, PIPE_SIZE)
        await_full_pipe(guest)
        time.sleep(0.5)
        return b"".join(data for _, data in guest.receive()).decode().replace("\r", "")


def numbers(last):
    return "".join(f"{number}\n" for number in range(1, last + 1))


def test_writer_sleeps_and_loses_nothing():
    output = run_with_a_stall("time -v seq 10000 > /dev/console")
    assert numbers(10000) in output
    assert int(re.search(r"\sVoluntary context switches: (\d+)", output)[1]) > 0


def test_power_off_sends_what_is_queued():
    # This is a little more than the pipe holds, so the writer ends with the rest in the ring.
    assert numbers(1000) in run_with_a_stall("seq 1000 > /dev/console; poweroff -f")
