"""Finding the console, and using it when its interrupt never comes."""

import re
import time

import pytest
from acpi_tables import MEMORY, PORTS, address, apic, madt, spcr

from abel import qemu

pytestmark = pytest.mark.abel

SECOND_PORT = 0x2F8
# QEMU's PC has no 16550 in memory, so RAM stands in. It keeps what each register was last told.
STAND_IN = 64 << 20
DATA, LINE_CONTROL, MODEM_CONTROL, STATUS = 0, 3, 4, 5


def small(**settings):
    return qemu.Machine(memory_mib=128, **settings)


def test_first_line_and_stages_come_before_a_failure():
    machine = small(quiet=False, kernel_options=["rdinit=/absent"])
    with qemu.boot(machine) as guest:
        guest.expect(r"\A\[ +0\.0+\] Abel is starting, with the options: .* rdinit=/absent\n")
        guest.expect("panic: cannot run /absent")
    stages = " ".join(re.findall(r"\] boot: (.*)", guest.console))
    assert re.search("memory.*tables.*allocators.*interrupts.*clock.*CPUs.*devices.*init", stages)


@pytest.mark.parametrize(
    ("option", "warning"),
    [
        pytest.param("", None, id="unnamed"),
        pytest.param("console=ttyS3", "names no serial port", marks=pytest.mark.exhaustive),
    ],
)
def test_port_that_the_firmware_names(option, warning, after_grub):
    machine = after_grub(
        small(serial_port=1, kernel_options=[option]),
        tables=[spcr(address(PORTS, SECOND_PORT), speed_code=3)],
        console="",
    )
    with qemu.boot(machine) as guest:
        guest.expect("Abel:~# ")
        guest.send("echo at $(stty speed)\r")
        guest.expect("at 9600\n")
    assert warning in guest.console if warning else "names no" not in guest.console


@pytest.mark.parametrize(
    ("width", "access_size", "option"),
    [
        pytest.param(1, 0, "", id="ec2"),
        pytest.param(4, 3, "", marks=pytest.mark.exhaustive),
        pytest.param(2, None, f"uart8250,mmio16,{STAND_IN:#x}", marks=pytest.mark.exhaustive),
    ],
)
def test_port_in_memory(width, access_size, option, after_grub, monitor):
    machine = after_grub(
        small(serial_port=None, qemu_options=monitor.options),
        f"cutmem 64M 65M; write_byte {STAND_IN + STATUS * width} 0x60",  # it can take more
        tables=[] if option else [spcr(address(MEMORY, STAND_IN, access_size))],
        console=option,
        script="echo -n % >/dev/console; sleep 600",
    )
    with qemu.boot(machine):
        deadline, registers = time.monotonic() + 60, b"\0"
        while registers[DATA] != ord("%"):
            assert time.monotonic() < deadline, registers
            time.sleep(0.2)
            if monitor.ready():
                registers = monitor.saved_by("pmemsave", val=STAND_IN, size=8 * width)[::width]
    assert registers[LINE_CONTROL] & 0x0F == 0x03  # eight bits, with no parity
    assert registers[MODEM_CONTROL] == 0x0B


def test_input_arrives_without_interrupts(after_grub, monitor):
    machine = after_grub(
        small(qemu_options=[*monitor.options, "-device", "VGA"]),
        tables=[madt(apic(0))],  # and no I/O APIC
        console="ttyS0 console=tty0",
    )
    with qemu.boot(machine) as guest:
        guest.expect("Abel:~# ")
        guest.send(f"echo {'x' * 40} | wc -c\r")  # more than the port's FIFO holds
        guest.expect("\n41\n")
        monitor.press("p", "w", "d", "ret")
        guest.expect("\n/root\n")


def test_pace_holds_each_byte_back():
    """The guest's time is its count of instructions here, so the host's load changes nothing."""
    machine = small(icount=True, icount_shift=5, kernel_options=["serial_pace=1000"])
    # stty waits until all has been sent.
    script = "time -f %e sh -c 'seq 200; stty -echo' <>/dev/console >&0"
    result = qemu.run(machine, ["sh", "-c", script]).check()
    assert result.console.split() == [str(number) for number in range(1, 201)]
    least = (len(result.console) + 200) / 1000  # with a carriage return in each line
    assert least * 0.98 <= float(result.stderr) < 2 * least


@pytest.mark.parametrize(
    ("options", "warnings"),
    [
        ([f"console=uart8250,io,{SECOND_PORT:#x},9600"], []),
        (["serial_pace=1ms"], ["serial_pace is refused: it takes 0 to 100000 microseconds"]),
    ],
)
def test_options_are_obeyed_or_refused(options, warnings):
    result = qemu.run(small(serial_port=1, kernel_options=options), ["dmesg"])
    assert re.findall(r"\] (.*)", result.console) == warnings
    assert f"serial, at port 2f8, {115200 if warnings else 9600} baud" in result.stdout.decode()
