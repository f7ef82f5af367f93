"""Calibrating the time-stamp counter on machines that lack the usual timers."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from acpi_tables import PORTS, address, table, wide_fadt

from abel import bochs, qemu
from abel.base.errors import AbelError
from abel.bench import logs, measure
from abel.bench.plan import FULL
from abel.release import grub
from abel.report.progress import showing_progress

pytestmark = pytest.mark.abel

# The counter counts instructions, each of a nanosecond or of eight.
COUNTED = qemu.Machine(memory_mib=128, icount=True)
NO_CLOCKS = "microvm,pcie=on,pit=off,rtc=off"


def source_of_right_rate(result):
    megahertz, source = re.search(r"TSC at (\d+) MHz, by (.*)", result.stdout.decode()).groups()
    assert abs(int(megahertz) - 1000) <= 2
    assert result.console == ""  # with no complaint, about powering off either
    return source


@pytest.mark.parametrize(
    ("board", "source"),
    [
        ("q35", "the HPET"),
        ("q35,hpet=off", "the ACPI timer"),
        ("microvm,pcie=on,pit=on", "the PIT"),
        ("microvm,pcie=on,pit=off,rtc=on", "the real-time clock"),
    ],
)
def test_every_reference_clock_gives_the_same_rate(board, source):
    """A microvm is also hardware-reduced, and powers off by ACPI's sleep control register."""
    machine = replace(COUNTED, icount_shift=3, qemu_options=["-M", board, "-rtc", "clock=vm"])
    assert source_of_right_rate(qemu.run(machine, ["dmesg"])) == source


def test_registers_in_wide_fields_and_power_off_in_a_secondary_table(after_grub):
    """Hyper-V has the first, and no HPET or PIT."""
    off = b"\x08_S5_\x12\x06\x04\x00\x00\x00\x00"
    tables = [
        wide_fadt(control=address(PORTS, 0x604), timer=address(PORTS, 0x608)),
        table(b"DSDT", b""),
        table(b"SSDT", off),
    ]
    machine = replace(COUNTED, icount_shift=3, qemu_options=["-M", "hpet=off,pit=off"])
    result = qemu.run(after_grub(machine, tables=tables, script="dmesg"), [])
    assert source_of_right_rate(result) == "the ACPI timer"


def test_guessed_clock_gives_no_rate():
    machine = qemu.Machine(memory_mib=128, qemu_options=["-M", NO_CLOCKS])
    script = """
    cat /sys/devices/system/clocksource/clocksource0/calibration
    BENCHMARKS='statbench openbench' sweep --operations 2 2>&1
    """
    result = qemu.run(machine, ["sh", "-c", script]).check()
    assert "the clock's rate was guessed" in result.console  # in spite of `quiet`
    output = result.stdout.decode()
    assert output.startswith("guessed\n")
    assert output.count("bench: this machine's clock could not be calibrated") == 2
    rows = re.findall(r"^\w+bench,.*", output, re.MULTILINE)
    assert rows and all(row.endswith(",1,2,uncalibrated,uncalibrated,abel") for row in rows)

    log = logs.parse(result.stdout)
    assert not log.rates and len(log.problems) == len(rows)
    assert all("clock could not be calibrated" in problem for problem in log.problems)

    case, plan = measure.Case("openbench", "anyfd", 1), replace(FULL, timed_seconds=0.01)
    with showing_progress(1) as progress, pytest.raises(AbelError, match="not be calibrated"):
        measure.time_cases(machine, [case], plan, progress)


def test_run_warns_of_a_guessed_clock(tmp_path, monkeypatch):
    wrapper = tmp_path / "qemu"
    wrapper.write_text(f'#!/bin/sh\nexec {qemu.program()} "$@" -M {NO_CLOCKS}\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("ABEL_QEMU", str(wrapper))
    command = [sys.executable, "-m", "abel", "run", "--memory=128M", "--", "true"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stderr == f"abel: {qemu.GUESSED_CLOCK}\n"


@pytest.mark.exhaustive
@pytest.mark.parametrize("model", [bochs.INTEL, "phenom_8650_toliman"])
def test_counters_that_disagree_are_brought_into_step(model, monkeypatch, compile_for_guest):
    """The first has TSC_ADJUST, and the second's counter must be overwritten."""
    load = grub.load_commands
    monkeypatch.setattr(grub, "load_commands", lambda *a: [*load(*a), f"wrmsr 0x10 {1 << 40}"])
    files = {"counter": compile_for_guest(Path(__file__).with_name("read_counter.c"))}
    script = "for mask in 1 2 1; do taskset $mask counter; done"
    result = bochs.run(bochs.Machine(model, 2, 128), ["sh", "-c", script], files).check()
    first, second, third = map(int, result.stdout.split())
    assert 1 << 40 < first < second < third
