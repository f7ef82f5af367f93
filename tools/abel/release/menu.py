"""The menu of a boot image: what each entry runs in the guest, and GRUB's configuration."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from abel import qemu
from abel.release import grub

SCRIPTS = "/etc/menu"
SECONDS_TO_CHOOSE, SECONDS_IF_CHOSEN = 10, 1


@dataclass(frozen=True)
class Serial:
    unit: int = 0
    speed: int = 115200


@dataclass(frozen=True)
class Entry:
    title: str
    program: bytes | None = None  # what init runs, if not a shell
    options: str = ""


def _then_a_shell(commands: str) -> bytes:
    """The shell keeps the results within reach on a machine whose console nobody recorded."""
    return f"#!/bin/sh\n{commands}\nexec sh -l\n".encode(errors="surrogateescape")


_SWEEP = "sweep 2>&1 | tee results.csv"
_SERVE = r"""
mkdir /var/www && ln results.csv /var/www && httpd -h /var/www -u nobody
address=$(ifconfig eth0 2>/dev/null | sed -n 's/.*inet addr:\([0-9.]*\).*/\1/p')
if [ "$address" ]; then
  echo "The results are at http://$address/results.csv"
else
  echo "The server runs, but there is no network card with an address: see ifconfig"
fi"""

ENTRIES = {
    "shell": Entry("shell"),
    "check": Entry("check this machine", _then_a_shell("machinecheck 2>&1 | tee check.txt")),
    "benchmarks": Entry("benchmarks", _then_a_shell(_SWEEP)),
    "http": Entry(
        "benchmarks, then serve the results by HTTP", _then_a_shell(_SWEEP + _SERVE), "ip=dhcp"
    ),
    "safe": Entry(
        "safe mode",
        options="maxcpus=1 nodisks nox2apic nointremap nowatchdog nopcid nofsgsbase noxsaveopt "
        "idle=halt lapic=notscdeadline",
    ),
}


def entries_for(kernel: qemu.Kernel) -> dict[str, Entry]:
    """The image has no network drivers for Linux."""
    return {name: entry for name, entry in ENTRIES.items() if kernel == "abel" or name != "http"}


def script_entry(script: bytes) -> Entry:
    is_program = script.startswith((b"#!", b"\x7fELF"))
    return Entry(
        "script", script if is_program else b"#!/bin/sh\n" + script.replace(b"\r\n", b"\n")
    )


def command_entry(command: Sequence[str]) -> Entry:
    run = f'machineinfo; (exec {shlex.join(command)}); echo "# exit status: $?"'
    return Entry("your program", _then_a_shell(f"{{ {run}; }} 2>&1 | tee output.txt"))


def programs(entries: Mapping[str, Entry]) -> dict[str, bytes]:
    return {f"{SCRIPTS}/{name}": entry.program for name, entry in entries.items() if entry.program}


def _terminals(serial: Serial | None) -> str:
    def on(unit: int, speed: int) -> str:
        return f"if serial --unit={unit} --speed={speed}; then use_port serial_com{unit}; fi\n"

    text = "function use_port { terminal_input --append $1; terminal_output --append $1; }\n"
    if serial:
        return text + on(serial.unit, serial.speed)
    # "auto" is the port that ACPI's SPCR table names. GRUB has known it since 2.12.
    usual = on(0, Serial.speed) + on(1, Serial.speed)
    return f"{text}if serial auto; then\nuse_port serial\nelse\n{usual}fi\n"


def configuration(
    kernel: qemu.Kernel,
    entries: Mapping[str, Entry],
    start: str | None,
    serial: Serial | None,
    options: Sequence[str],
) -> str:
    """Without `start`, the first entry starts. Without `serial`, the firmware's port is used."""
    text = (
        f"set default={list(entries).index(start) if start else 0}\n"
        f"set timeout={SECONDS_IF_CHOSEN if start else SECONDS_TO_CHOOSE}\n"
        f"{_terminals(serial)}"
        "if [ $grub_platform = efi ]; then insmod efi_gop; fi\n"
    )
    # On x86, Linux takes no console from SPCR.
    port = serial or (Serial() if kernel == "linux" else None)
    consoles = ["console=tty0", f"console=ttyS{port.unit},{port.speed}"] if port else []
    for name, entry in entries.items():
        words = [*consoles, *entry.options.split(), *options]
        words += [f"abel.run={SCRIPTS}/{name}"] if entry.program else []
        load_kernel, load_archive = grub.load_commands(kernel, shlex.join(words))
        text += (
            f"menuentry '{qemu.KERNEL_NAMES[kernel]}: {entry.title}' {{\n"
            f"  {load_kernel}\n"
            f"  {load_archive}\n"
            "  if [ $grub_platform = pc ]; then set gfxpayload=text; fi\n"
            "}\n"
        )
    return text
