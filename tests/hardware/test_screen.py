"""A machine with no serial port: type on its keyboard, and read its screen."""

import re
import time
from dataclasses import replace

import numpy as np
import pytest

from abel import qemu
from abel.base.paths import ROOT
from abel.bench import logs
from abel.release import image

pytestmark = pytest.mark.abel

SCRIPT = b"""
seq 200
BENCHMARKS='statbench openbench mailbench' CORES=2 sweep --operations 2 | grep -v ^benchmark,
exec sh -l
"""


def text_screen(monitor):
    cells = monitor.saved_by("pmemsave", val=0xB8000, size=80 * 25 * 2)
    return "\n".join(re.findall("(?s).{80}", cells[::2].replace(b"\0", b" ").decode("latin-1")))


def glyphs():
    sheet = re.findall(
        r"^[.# ]{95}$", (ROOT / "kernel/dev/console/font.hh").read_text(), re.MULTILINE
    )
    ink = np.array([[dot == "#" for dot in f"{line} "] for line in sheet])
    shapes = ink.reshape(6, 8, 16, 6).swapaxes(1, 2).reshape(96, 8, 6)
    return {shape.tobytes(): chr(32 + number) for number, shape in enumerate(shapes)}


def pixel_screen(monitor):
    _, size, _, pixels = monitor.saved_by("screendump").split(b"\n", 3)
    width, height = map(int, size.split())
    scale = max(1, min(width // (80 * 6), height // (25 * 10)))
    ink = np.frombuffer(pixels, np.uint8).reshape(height, width, 3)[::scale, ::scale, 0] > 127
    known = glyphs()
    return "\n".join(
        "".join(
            known.get(ink[y + 1 : y + 9, x : x + 6].tobytes(), "?")
            for x in range(0, ink.shape[1] - 5, 6)
        )
        for y in range(0, len(ink) - 9, 10)
    )


def await_screen(read, monitor, pattern):
    deadline, screen = time.monotonic() + 120, ""
    while not re.search(pattern, screen):
        assert time.monotonic() < deadline, screen
        time.sleep(0.3)
        screen = read(monitor) if monitor.ready() else ""
    return screen


@pytest.mark.parametrize(
    ("firmware", "read"),
    [
        ([], text_screen),
        pytest.param(["-bios", "OVMF.fd"], pixel_screen, marks=pytest.mark.exhaustive),
    ],
    ids=["vga", "uefi"],
)
def test_benchmarks_and_shell_on_the_screen(firmware, read, monitor, tmp_path):
    image.write_iso(image.Contents(script=SCRIPT), tmp_path / "abel.iso")
    medium = ["-cdrom", str(tmp_path / "abel.iso"), "-device", "VGA", *firmware]
    machine = qemu.Machine(cpus=2, serial_port=None, medium=medium, qemu_options=monitor.options)
    with qemu.boot(replace(machine, timeout=300)) as guest:
        screen = await_screen(read, monitor, r"\n199 +\n200 +\n(?s:.*)Abel:~# ")
        log = logs.parse(screen.encode())
        assert not log.problems and "2 CPUs" in log.machines[0]
        assert {series.benchmark for series in log.rates} == {
            "statbench",
            "openbench",
            "mailbench",
        }
        # A few keys at a time, since the keyboard's queue is short and the host may be busy.
        for keys, expected in [
            ("c l e a r ret", r"\AAbel:~# "),
            ("e c h x backspace o", r"\AAbel:~# echo"),
            ("spc shift-a c left", r"\AAbel:~# echo A"),
            ("b ret", r"\AAbel:~# echo Abc +\nAbc +\nAbel:~# "),
        ]:
            monitor.press(*keys.split())
            await_screen(read, monitor, expected)
        monitor.press("ctrl-d")
        assert guest.wait() == 0
