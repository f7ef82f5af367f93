"""The ways to make and boot an image that docs/hardware.md describes."""

import os
import re
import shutil
from dataclasses import replace

import pytest

from abel import cli, qemu
from abel.base.paths import ROOT
from abel.release import grub, image

pytestmark = pytest.mark.abel

MACHINE = qemu.Machine(cpus=2, timeout=300)
FIRMWARE = {"bios": [], "uefi": ["-bios", "OVMF.fd"]}
WORDS = ["two words", "it's $HOME; `id`", "--linux", ""]


@pytest.fixture(scope="module")
def iso(tmp_path_factory):
    """It runs a program of the user's, which is linked with the host's C library."""
    directory = tmp_path_factory.mktemp("recipes")
    program, path = directory / "my prog", directory / "abel.iso"
    shutil.copy("/usr/bin/printf", program)
    options = ["--copy", str(program), "--boot-options", "watchdog_thresh=99 odd;$one"]
    command = ["./my prog", "[%s]\\n", *WORDS]
    assert cli.main(["image", "--output", str(path), *options, "--", *command]) == 0
    return path


def runs_the_program(medium):
    with qemu.boot(replace(MACHINE, medium=medium)) as guest:
        guest.expect(r"# kernel: Abel ")
        printed = "".join(f"[{word}]\n" for word in WORDS) + "# exit status: 0\n"
        guest.expect(re.escape(printed))
        guest.expect("Abel:~# ")
        guest.send("tail -n 5 output.txt; cat /proc/cmdline; exit\r")
        guest.expect(re.escape(printed) + r".*watchdog_thresh=99 odd;\$one ")
        assert guest.wait() == 0


def test_a_users_own_program(iso):
    runs_the_program(["-cdrom", str(iso)])


@pytest.mark.exhaustive
@pytest.mark.parametrize("firmware", FIRMWARE)
@pytest.mark.parametrize("device", ["virtio-blk-pci", "nvme,serial=1"])
def test_raw_disk(iso, firmware, device, tmp_path):
    os.truncate(shutil.copy(iso, tmp_path / "disk.raw"), 1 << 30)
    drive = f"if=none,id=disk,format=raw,file={tmp_path}/disk.raw"
    runs_the_program([*FIRMWARE[firmware], "-drive", drive, "-device", f"{device},drive=disk"])


@pytest.mark.exhaustive
@pytest.mark.parametrize("firmware", FIRMWARE)
def test_entry_in_an_installed_grub(iso, firmware, tmp_path):
    page = (ROOT / "docs/hardware.md").read_text()
    entry = re.search(r"^menuentry .*?^}\n", page, re.MULTILINE | re.DOTALL)[0]
    (tmp_path / "tree/boot/grub").mkdir(parents=True)
    shutil.copy(iso, tmp_path / "tree/boot/grub/abel.iso")
    other = "set timeout=0\nset default=Abel\nmenuentry Debian { halt; }\n"
    (tmp_path / "tree/boot/grub/grub.cfg").write_text(other + entry)
    grub.make_iso(tmp_path / "tree", tmp_path / "installed")
    drive = f"if=virtio,format=raw,file={tmp_path}/installed"
    runs_the_program([*FIRMWARE[firmware], "-drive", drive])


@pytest.mark.exhaustive
@pytest.mark.parametrize("firmware", FIRMWARE)
def test_menu_is_on_the_second_port_too(firmware, tmp_path):
    image.write_iso(image.Contents(), tmp_path / "abel.iso")
    medium = [*FIRMWARE[firmware], "-cdrom", str(tmp_path / "abel.iso")]
    with qemu.boot(replace(MACHINE, medium=medium, serial_port=1)) as guest:
        guest.expect("Abel: check this machine")


@pytest.mark.exhaustive
def test_the_whole_machine_check(tmp_path):
    assert cli.main(["image", "--start", "check", "--output", str(tmp_path / "abel.iso")]) == 0
    machine = replace(MACHINE, timeout=900, medium=["-cdrom", str(tmp_path / "abel.iso")])
    with qemu.boot(machine) as guest:
        block = guest.expect(r"(?s)send all from here.*to here")[0]
    assert len(re.findall(r"^\w+ +ok ", block, re.MULTILINE)) == 6 and "All passed." in block, block
    assert "unimplemented" not in block


@pytest.mark.exhaustive
@pytest.mark.linux
def test_linux_image_has_the_generic_kernel_and_a_usb_keyboard(tmp_path):
    script = b"uname -r\r\nuntil dmesg | grep 'USB HID.*Keyboard'; do sleep 1; done\r\n"
    image.write_iso(image.Contents("linux", script=script), tmp_path / "linux.iso")
    medium = ["-cdrom", str(tmp_path / "linux.iso"), "-device", "qemu-xhci", "-device", "usb-kbd"]
    with qemu.boot(replace(MACHINE, cpus=1, medium=medium)) as guest:
        assert guest.wait() == 0
    assert re.search(r"^\d\S+(?<!cloud)-amd64$", guest.console, re.MULTILINE), guest.console


def test_an_unknown_entry_is_refused(tmp_path, capsys):
    assert cli.main(["image", "--start", "chek", "--output", str(tmp_path / "abel.iso")]) != 0
    assert "no entry 'chek', only shell, check, " in capsys.readouterr().err
