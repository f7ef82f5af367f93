"""A second emulator. Bochs is slower than QEMU, but has PCID, `mwait` and the TSC-deadline timer.

result = run(Machine("ryzen", cpus=4), ["guesttest", "mappings"])
"""

import os
import re
import select
import shlex
import subprocess
import tempfile
import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from shutil import which

from abel import qemu
from abel.base import processes
from abel.base.errors import AbelError
from abel.base.paths import built
from abel.guest import job
from abel.guest.frames import Channel, FrameDecoder
from abel.release import grub

PROGRAM = "bochs-bin"
PACKAGES = "bochs bochsbios bochs-term vgabios"
INTEL, AMD = "corei7_skylake_x", "ryzen"
MAXIMUM_CPUS = 32
MAXIMUM_MEMORY_MIB = 2048
# A kernel that has panicked only halts, and gets this long to print its backtrace.
SECONDS_AFTER_PANIC = 10

# Time in the guest is the count of instructions, so a loaded host changes nothing there.
CONFIGURATION = """\
cpu: model={machine.model}, count={machine.cpus}, ips={machine.speed}
cpu: reset_on_triple_fault=0
memory: guest={machine.memory_mib}, host={machine.memory_mib}
clock: sync=none, time0=utc
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/vgabios/vgabios.bin
display_library: term
ata0-master: type=cdrom, path=image.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=/dev/fd/{serial}
speaker: enabled=0
sound: driver=dummy
log: /dev/null
panic: action=fatal
error: action=ignore
info: action=ignore
"""


@dataclass(frozen=True)
class Machine:
    model: str = INTEL
    cpus: int = 1
    memory_mib: int = 1024
    timeout: float = 600  # seconds of host time, boot included
    speed: int = 50_000_000  # each CPU's instructions in a second of the guest's time
    quiet: bool = True
    kernel_options: Sequence[str] = ()
    kernel: Path | None = None  # a build of Abel, if not the usual one
    ram_image: Path | None = None  # what memory holds at power-on, if not zeros


@cache
def models() -> list[str]:
    if not which(PROGRAM):
        raise AbelError(f"Bochs is not installed: it needs Debian's {PACKAGES}")
    listing = processes.run([PROGRAM, "--help", "cpu"], stdin=subprocess.DEVNULL)
    return re.findall(r"^\w+$", listing.stdout + listing.stderr, re.MULTILINE)


def _check(machine: Machine) -> None:
    if machine.model not in models():
        raise AbelError(f"Bochs has no model {machine.model!r}, only {', '.join(models())}")
    if not 1 <= machine.cpus <= MAXIMUM_CPUS:
        raise AbelError(f"Bochs runs 1 to {MAXIMUM_CPUS} CPUs, not {machine.cpus}")
    if machine.memory_mib > MAXIMUM_MEMORY_MIB:
        raise AbelError(f"Bochs has at most {MAXIMUM_MEMORY_MIB}M of memory")
    if machine.ram_image and machine.ram_image.stat().st_size != machine.memory_mib << 20:
        raise AbelError(f"{machine.ram_image} is not the size of the machine's memory")


def _write_image(machine: Machine, initramfs: bytes, path: Path) -> None:
    options = ["console=ttyS0", *["quiet"] * machine.quiet, *machine.kernel_options]
    commands = grub.load_commands("abel", shlex.join(" ".join(options).split()))
    configuration = "\n".join([*commands, "set gfxpayload=text", "boot", ""])
    tree = path.with_name("tree")
    grub.write_tree(tree, machine.kernel or built("kernel.elf"), initramfs, configuration)
    grub.make_iso(tree, path, bios_only=True)


def _serial_output(
    machine: Machine, directory: Path, messages: bytearray
) -> Generator[bytes, None, None]:
    """Runs Bochs until it stops. Yields at least once a second, and keeps its own `messages`."""
    with ExitStack() as stack:
        serial, port = os.pipe()
        stack.callback(os.close, serial)
        configuration = CONFIGURATION.format(machine=machine, serial=port)
        if machine.ram_image:
            (directory / "ram").symlink_to(machine.ram_image.resolve())
            configuration += "optramimage1: file=ram, address=0\n"
        (directory / "bochsrc").write_text(configuration)
        (directory / "commands").write_text("continue\nquit\n")  # Debian builds in the debugger
        with os.fdopen(port, "wb"):
            process = stack.enter_context(
                subprocess.Popen(
                    [PROGRAM, "-q", "-f", "bochsrc", "-rc", "commands"],
                    cwd=directory,
                    env=os.environ | {"TERM": "vt100"},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=[port],
                    preexec_fn=processes.die_with_parent(),
                )
            )
        stack.callback(process.kill)
        assert process.stdout
        own, screen = process.stdout.fileno(), None
        sources = {serial, own}
        while sources:
            ready = select.select(sources, [], [], 1)[0]
            data = {source: _read(source) for source in ready}
            sources -= {source for source in ready if not data[source]}
            messages += data.get(own, b"")
            # Bochs draws its screen on a terminal of its own, and stalls unless that is read.
            if screen is None and (found := re.search(rb'to screen "(.+)"', messages)):
                screen = os.open(os.fsdecode(found[1]), os.O_RDONLY | os.O_NOCTTY)
                stack.callback(os.close, screen)
                sources.add(screen)
            yield data.get(serial, b"")


def _read(source: int) -> bytes:
    try:
        return os.read(source, 1 << 16)
    except OSError:  # how a terminal ends
        return b""


def run(
    machine: Machine,
    command: Sequence[str],
    files: job.Files | None = None,
    on_stdout: qemu.Sink | None = None,
    on_stderr: qemu.Sink | None = None,
    on_console: qemu.Sink | None = None,
) -> qemu.Result:
    """Like `qemu.run`, by way of Bochs's BIOS and GRUB."""
    _check(machine)
    sinks = {Channel.STDOUT: on_stdout, Channel.STDERR: on_stderr, Channel.CONSOLE: on_console}
    received = {channel: bytearray() for channel in Channel}
    decoder, transcript, messages = FrameDecoder(), bytearray(), bytearray()
    deadline = time.monotonic() + machine.timeout
    initramfs = job.initramfs_with(command, files or {}, (machine.memory_mib << 20) * 2 // 5)
    with tempfile.TemporaryDirectory(prefix="abel-") as name:
        _write_image(machine, initramfs, Path(name, "image.iso"))
        with closing(_serial_output(machine, Path(name), messages)) as output:
            for chunk in output:
                for channel, data in decoder.feed(chunk):
                    received[channel] += data
                    if channel not in (Channel.STATUS, Channel.FILES):
                        transcript += data
                    if sink := sinks.get(channel):
                        sink(data)
                if b"panic: " in received[Channel.CONSOLE]:
                    deadline = min(deadline, time.monotonic() + SECONDS_AFTER_PANIC)
                if timed_out := time.monotonic() > deadline:
                    break
    console, shown = _text(received[Channel.CONSOLE]), _text(transcript)
    if "panic: " in console:
        raise qemu.GuestError("the kernel panicked", shown)
    if timed_out:
        raise qemu.GuestTimeoutError(f"timed out after {machine.timeout:g} s", shown)
    if not received[Channel.STATUS]:
        found = re.search(r"following message:\n(.*)", _text(messages))
        raise qemu.GuestError(f"Bochs stopped early: {found[1] if found else 'it crashed'}", shown)
    stdout, stderr = bytes(received[Channel.STDOUT]), bytes(received[Channel.STDERR])
    collected = bytes(received[Channel.FILES])
    return qemu.Result(received[Channel.STATUS][-1], stdout, stderr, console, collected)


def _text(data: bytearray) -> str:
    return data.decode(errors="replace").replace("\r", "")
