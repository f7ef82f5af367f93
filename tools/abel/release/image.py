"""Boot images: GRUB, a kernel and the initramfs, for a real machine's BIOS or UEFI."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from abel import qemu
from abel.base.paths import built
from abel.debian import linux
from abel.guest import job, modules
from abel.release import grub, licences

PXE_LOADERS = {"bios": "boot/grub/i386-pc/core.0", "uefi": "boot/grub/x86_64-efi/core.efi"}
SCRIPT_FILE = "/etc/script"
BENCHMARKS_FILE = "/etc/benchmarks"
SERVER_FILE = "/etc/benchmarks-by-http"
# The shell keeps the results within reach on a machine whose console nobody recorded.
BENCHMARKS = b"#!/bin/sh\nsweep 2>&1 | tee results.csv\nexec sh -l\n"
SERVER = b"""#!/bin/sh
sweep 2>&1 | tee results.csv
mkdir /var/www && ln results.csv /var/www && httpd -h /var/www -u nobody
address=$(ifconfig eth0 2>/dev/null | sed -n 's/.*inet addr:\\([0-9.]*\\).*/\\1/p')
if [ "$address" ]; then
  echo "The results are at http://$address/results.csv"
else
  echo "The server runs, but there is no network card with an address: see ifconfig"
fi
exec sh -l
"""
# Linux takes USB from the firmware, so a BMC's keyboard works only with these.
LINUX_MODULES = ["xhci_pci", "ehci_pci", "ohci_pci", "uhci_hcd", "usbhid", "hid_generic"]
SAFE_OPTIONS = "maxcpus=1 nox2apic nointremap nowatchdog ip=off"


@dataclass(frozen=True)
class Serial:
    unit: int = 0
    speed: int = 115200


@dataclass(frozen=True)
class Contents:
    kernel: qemu.Kernel = "abel"
    files: job.Files = field(default_factory=dict)
    script: bytes | None = None
    serial: Serial = field(default_factory=Serial)


def write_iso(contents: Contents, path: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="abel-") as tree:
        write_tree(contents, Path(tree))
        grub.make_iso(Path(tree), path)


def write_netboot(contents: Contents, directory: Path) -> None:
    write_tree(contents, directory)
    grub.make_netboot(directory)


def write_tree(contents: Contents, root: Path) -> None:
    """What GRUB will read."""
    files = {**contents.files, BENCHMARKS_FILE: BENCHMARKS, SERVER_FILE: SERVER}
    if (script := contents.script) is not None:
        is_program = script.startswith((b"#!", b"\x7fELF"))
        files[SCRIPT_FILE] = script if is_program else b"#!/bin/sh\n" + script
    if contents.kernel == "linux":
        kernel = linux.image("generic")
        files |= modules.files_for(kernel, LINUX_MODULES)
    else:
        kernel = built("kernel.elf")
    initramfs = job.initramfs_with([], files, qemu.MAXIMUM_INITRAMFS)
    grub.write_tree(root, kernel, initramfs, menu(contents))
    licences.write(root / "licences", [*licences.IN_THE_GUEST, "grub-common"])


def menu(contents: Contents) -> str:
    """GRUB's configuration. The first entry starts by itself."""
    entries = {
        "shell": "",
        "benchmarks": f"abel.run={BENCHMARKS_FILE}",
    }
    if contents.kernel == "abel":  # the image has no network drivers for Linux
        entries["benchmarks, then serve the results by HTTP"] = f"abel.run={SERVER_FILE} ip=dhcp"
    entries["safe mode"] = SAFE_OPTIONS
    if contents.script is not None:
        entries = {"script": f"abel.run={SCRIPT_FILE}", **entries}
    unit, speed = contents.serial.unit, contents.serial.speed
    text = (
        f"set timeout={10 if contents.script is None else 1}\n"
        f"if serial --unit={unit} --speed={speed}; then\n"
        "  terminal_input --append serial\n"
        "  terminal_output --append serial\n"
        "fi\n"
        "if [ $grub_platform = efi ]; then insmod efi_gop; fi\n"
    )
    for title, entry_options in entries.items():
        options = f"console=tty0 console=ttyS{unit},{speed} {entry_options}"
        load_kernel, load_archive = grub.load_commands(contents.kernel, options)
        text += (
            f"menuentry '{qemu.KERNEL_NAMES[contents.kernel]}: {title}' {{\n"
            f"  {load_kernel}\n"
            f"  {load_archive}\n"
            "  if [ $grub_platform = pc ]; then set gfxpayload=text; fi\n"
            "}\n"
        )
    return text
