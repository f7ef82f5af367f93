"""Boot images, and a way to reach an emulated machine's screen, keyboard and memory."""

import json
import random
import socket
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from abel import qemu, qemu10
from abel.base.paths import built
from abel.release import grub, image, menu

# It shows what the machine has, and runs the paper's benchmarks on one core and on all.
SURVEY = b"""
echo "sees $(nproc) CPUs and $(awk '/MemTotal/ { print int($2 / 1024) }' /proc/meminfo) MiB"
export BENCHMARKS='statbench openbench mailbench' CORES=1
[ $(nproc) = 1 ] || CORES=1,$(nproc)
sweep --operations 2
"""


@pytest.fixture(scope="session")
def survey_image(tmp_path_factory):
    """Makes an unattended image, or returns the same one again."""
    made = {}

    def make(write, serial_port):
        if (write, serial_port) not in made:
            path = made[write, serial_port] = tmp_path_factory.mktemp("image") / "image"
            write(image.Contents(script=SURVEY, serial=menu.Serial(serial_port)), path)
        return made[write, serial_port]

    return make


@pytest.fixture(scope="session")
def rubbish(tmp_path_factory):
    """An image for 256 MiB of RAM. A real machine's does not start as zeros."""
    path = tmp_path_factory.mktemp("ram") / "rubbish"
    path.write_bytes(random.Random(1).randbytes(1 << 20) * 256)
    yield path
    path.unlink()


@pytest.fixture
def after_grub(tmp_path):
    """Makes a machine boot through GRUB, which first replaces ACPI tables and runs `commands`.

    The guest runs `script`, or a shell. It is much quicker to make than a whole image."""

    def change(machine, commands="", *, tables=(), script=None, console="ttyS0"):
        tree, lines = tmp_path / "tree", []
        tree.mkdir()
        names = [table[:4].decode() for table in tables]
        for name, table in zip(names, tables, strict=True):
            (tree / name).write_bytes(table)
        if names:
            lines += [f"acpi --exclude={','.join(names)} /{' /'.join(names)}"]
        options = [f"console={console}"] * bool(console) + ["quiet", *machine.kernel_options]
        lines += [*grub.load_commands("abel", " ".join(options)), "set gfxpayload=text"]
        initramfs = qemu.initramfs_for(machine, ["sh", "-c", script] if script else [], None)
        grub.write_tree(tree, built("kernel.elf"), initramfs, "\n".join([*lines, commands, "boot"]))
        grub.make_iso(tree, tmp_path / "grub.iso", bios_only=True)
        return replace(machine, medium=["-cdrom", str(tmp_path / "grub.iso")])

    return change


@pytest.fixture
def remapping_unit(monkeypatch):
    """QEMU's options for one. It needs x2APIC, which older versions do not emulate."""
    if newer := qemu10.in_place_of_older(9):
        monkeypatch.setenv("ABEL_QEMU", str(newer))
    return ["-M", "kernel-irqchip=split", "-device", "intel-iommu,intremap=on,eim=on"]


class Monitor:
    """QEMU's machine protocol, on a socket in a private directory."""

    def __init__(self, directory):
        self._directory = directory
        self._stream = None
        self.options = ["-qmp", f"unix:{directory}/qmp,server=on,wait=off"]

    def ready(self):
        return (self._directory / "qmp").exists()

    def execute(self, command, **arguments):
        if not self._stream:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(30)
                connection.connect(str(self._directory / "qmp"))
                self._stream = connection.makefile("rw")
            self.execute("qmp_capabilities")
        print(
            json.dumps({"execute": command, "arguments": arguments}), file=self._stream, flush=True
        )
        answer = next(
            line for line in map(json.loads, self._stream) if {"return", "error"} & {*line}
        )
        assert "error" not in answer, answer
        return answer["return"]

    def ask(self, line):
        """A command of the monitor for people."""
        return self.execute("human-monitor-command", **{"command-line": line})

    def saved_by(self, command, **arguments):
        path = self._directory / "saved"
        self.execute(command, filename=str(path), **arguments)
        return path.read_bytes()

    def press(self, *keys):
        """Keys that are joined by a dash are held together."""
        for chord in keys:
            held = [{"type": "qcode", "data": key} for key in chord.split("-")]
            self.execute("send-key", keys=held, **{"hold-time": 20})


@pytest.fixture
def monitor():
    with tempfile.TemporaryDirectory(prefix="abel-") as directory:  # a socket's path must be short
        yield Monitor(Path(directory))
