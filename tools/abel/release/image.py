"""Boot images: GRUB, a kernel and the initramfs, for a real machine's BIOS or UEFI."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from abel import qemu
from abel.base.errors import AbelError
from abel.base.paths import built
from abel.debian import linux
from abel.guest import job, modules
from abel.release import grub, licences, menu
from abel.release.menu import Serial

PXE_LOADERS = {"bios": "boot/grub/i386-pc/core.0", "uefi": "boot/grub/x86_64-efi/core.efi"}
# Linux takes USB from the firmware, so a BMC's keyboard works only with these.
LINUX_MODULES = ["xhci_pci", "ehci_pci", "ohci_pci", "uhci_hcd", "usbhid", "hid_generic"]


@dataclass(frozen=True)
class Contents:
    kernel: qemu.Kernel = "abel"
    files: job.Files = field(default_factory=dict)
    script: bytes | None = None
    serial: Serial | None = None  # by default, the port that the firmware names
    command: Sequence[str] = ()
    start: str | None = None  # the entry that starts at once; by default, the user's own
    options: Sequence[str] = ()  # for the kernel, in every entry


def write_iso(contents: Contents, path: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="abel-") as tree:
        write_tree(contents, Path(tree))
        grub.make_iso(Path(tree), path)


def write_netboot(contents: Contents, directory: Path) -> None:
    write_tree(contents, directory)
    grub.make_netboot(directory)


def write_tree(contents: Contents, root: Path) -> None:
    """What GRUB will read."""
    own = {} if contents.script is None else {"script": menu.script_entry(contents.script)}
    own |= {"program": menu.command_entry(contents.command)} if contents.command else {}
    entries = own | menu.entries_for(contents.kernel)
    start = contents.start or next(iter(own), None)
    if start and start not in entries:
        raise AbelError(f"this image has no entry {start!r}, only {', '.join(entries)}")
    files = {**contents.files, **menu.programs(entries)}
    if contents.kernel == "linux":
        kernel = linux.image("generic")
        files |= modules.files_for(kernel, LINUX_MODULES)
    else:
        kernel = built("kernel.elf")
    initramfs = job.initramfs_with([], files, qemu.MAXIMUM_INITRAMFS)
    text = menu.configuration(contents.kernel, entries, start, contents.serial, contents.options)
    grub.write_tree(root, kernel, initramfs, text)
    licences.write(root / "licences", [*licences.IN_THE_GUEST, "grub-common"])
