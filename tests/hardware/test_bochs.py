"""Bochs, whose processors have PCID and much else that QEMU's lack. RAM starts full of rubbish."""

import re

import pytest

from abel import bochs, qemu
from abel.base.errors import AbelError
from abel.release import grub

pytestmark = pytest.mark.abel

PARTS = {
    "memory": "guesttest mappings mremap mapped_files memory_errors stacks",
    "shootdown": "guesttest shootdown && machinecheck cores clocks shootdowns",
    "signals": "guesttest signals signal_frames signal_routing",
    "races": "racecheck --histories 200",
}


def machine(model, cpus, rubbish):
    return bochs.Machine(model, cpus, memory_mib=256, timeout=1200, ram_image=rubbish)


def test_short_run(rubbish, monkeypatch):
    # GRUB shows that the rubbish is there.
    load = grub.load_commands
    peek = ["serial", "terminal_output serial", "read_dword 0x6000000"]
    monkeypatch.setattr(grub, "load_commands", lambda *arguments: [*peek, *load(*arguments)])
    script = "grep -c ' pcid ' /proc/cpuinfo && guesttest shootdown signal_frames"
    result = bochs.run(machine(bochs.INTEL, 2, rubbish), ["sh", "-c", script]).check()
    assert result.stdout.startswith(b"2\n") and result.stdout.endswith(b" passed, 0 failed\n")
    assert int(re.search(r"0x[0-9a-f]+", result.console)[0], 16) != 0


@pytest.mark.exhaustive
@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize(("model", "cpus"), [(bochs.INTEL, 4), (bochs.AMD, 4)])
def test_guest_tests(model, cpus, part, rubbish):
    output = bochs.run(machine(model, cpus, rubbish), ["sh", "-c", PARTS[part]]).check().stdout
    assert re.search(rb"[1-9]\d* (passed|histories explained)", output)


@pytest.mark.exhaustive
@pytest.mark.parametrize(("model", "cpus"), [("phenom_8650_toliman", 3), (bochs.INTEL, 8)])
def test_other_machines(model, cpus, rubbish):
    script = f"nproc && {PARTS['shootdown']}"
    output = bochs.run(machine(model, cpus, rubbish), ["sh", "-c", script]).check().stdout
    assert output.startswith(b"%d\n" % cpus)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [({"model": "z80"}, "no model 'z80', only .*ryzen"), ({"cpus": 33}, "1 to 32 CPUs")],
)
def test_what_bochs_cannot_do_is_refused(settings, complaint):
    with pytest.raises(AbelError, match=complaint):
        bochs.run(bochs.Machine(**settings), ["true"])


def test_time_limit():
    with pytest.raises(qemu.GuestTimeoutError):
        bochs.run(bochs.Machine(memory_mib=128, timeout=0.5), ["sleep", "1000000"])
