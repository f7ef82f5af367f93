"""GRUB's tools, which make a tree of files bootable, and its commands for loading each kernel."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from abel import qemu
from abel.base import processes
from abel.base.errors import AbelError
from abel.debian import linux

DIRECTORY = Path("/usr/lib/grub")
PLATFORMS = {"i386-pc": "grub-pc-bin", "x86_64-efi": "grub-efi-amd64-bin"}
TOOLS = {"grub-mkrescue": "grub-common", "xorriso": "xorriso", "mformat": "mtools"}


def write_tree(root: Path, kernel: Path, initramfs: bytes, configuration: str) -> None:
    (root / "boot/grub").mkdir(parents=True, exist_ok=True)
    (root / "boot/grub/grub.cfg").write_text(configuration)
    (root / "boot/initramfs").write_bytes(initramfs)
    shutil.copyfile(kernel, root / "boot/kernel")


def load_commands(kernel: qemu.Kernel, options: str) -> list[str]:
    """For the files of `write_tree`."""
    if kernel == "linux":
        return [f"linux /boot/kernel {linux.BEST_OPTIONS} {options}", "initrd /boot/initramfs"]
    return [f"multiboot2 /boot/kernel {options}", "module2 /boot/initramfs"]


def make_iso(tree: Path, path: Path, *, bios_only: bool = False) -> None:
    platforms = [f"--directory={DIRECTORY}/i386-pc"] * bios_only
    _run("grub-mkrescue", [*platforms, "-o", str(path), str(tree)])


def make_netboot(tree: Path) -> None:
    _run("grub-mknetdir", [f"--net-directory={tree}", "--subdir=/boot/grub"])


def _run(program: str, arguments: Sequence[str]) -> None:
    # GRUB would quietly leave out a platform that is not installed.
    missing = [name for tool, name in TOOLS.items() if not shutil.which(tool)]
    missing += [name for cpu, name in PLATFORMS.items() if not (DIRECTORY / cpu).exists()]
    if missing:
        raise AbelError(f"a boot image needs these packages (Debian's names): {' '.join(missing)}")
    result = processes.run([program, "--fonts=", "--locales=", "--themes=", *arguments])
    if result.returncode != 0:
        raise AbelError(f"{program} failed: {result.stderr.strip()}")
