"""The Linux that Abel is compared with: Debian's, unpacked under .cache/ and never installed."""

import os
import re
import struct
import sys
from pathlib import Path
from typing import Literal

from abel.base.errors import AbelError
from abel.debian import apt

# The cloud kernel is the leaner, and the published figures are taken on it. It lacks 9P, and the
# drivers of real machines, such as that of the AMD IOMMU, which a large EPYC needs for its CPUs.
Flavour = Literal["cloud", "generic"]

# In order of preference. Each depends on the package that holds the current image.
_GENERIC = ["linux-image-6.12-amd64", "linux-image-amd64", "linux-image-virtual"]
META_PACKAGES: dict[Flavour, list[str]] = {
    "cloud": ["linux-image-6.12-cloud-amd64", "linux-image-cloud-amd64", *_GENERIC],
    "generic": _GENERIC,
}
DIRECTORY = apt.DIRECTORY / "linux"

# Linux at its fastest: no hardening, auditing or randomisation, and ramfs rather than tmpfs.
BEST_OPTIONS = (
    "mitigations=off init_on_alloc=0 audit=0 lsm=capability randomize_kstack_offset=off "
    "no_timer_check "
    "norandmaps noreplace-smp cryptomgr.notests nokaslr tsc=reliable rootfstype=ramfs"
)

# Of the boot protocol's fields: header, pref_address and init_size.
_HEADER = struct.Struct("<514x4s82xQI")

ADVICE = "Set ABEL_LINUX to the path of an x86-64 Linux image (vmlinuz) to use your own."


def image(flavour: Flavour = "cloud") -> Path:
    """The kernel image: ABEL_LINUX if that is set, or else Debian's, fetched on first use."""
    if chosen := os.environ.get("ABEL_LINUX"):
        if not Path(chosen).is_file():
            raise AbelError(f"ABEL_LINUX names {chosen}, which is not a file")
        return Path(chosen)
    if not (DIRECTORY / flavour).exists():
        _fetch(flavour)
    return max((DIRECTORY / flavour).glob("boot/vmlinuz-*"))


def require_memory(kernel: Path, memory_mib: int) -> None:
    """Without room to unpack itself, Linux resets the machine and prints nothing."""
    with kernel.open("rb") as stream:
        header = stream.read(_HEADER.size).ljust(_HEADER.size)
    magic, address, size = _HEADER.unpack(header)
    if magic == b"HdrS" and (least := (address + size) >> 20) >= memory_mib:
        raise AbelError(f"Linux needs over {least}M of memory merely to unpack itself")


def _fetch(flavour: Flavour) -> None:
    tree = DIRECTORY / flavour
    try:
        with apt.scratch_directory() as scratch:
            if tree.exists():
                return
            print(f"Downloading Linux into {tree}; it will not be installed", file=sys.stderr)
            binaries = apt.binaries()
            package = _image_package(binaries, META_PACKAGES[flavour])
            binaries.run("apt-get", "download", package, directory=scratch)
            apt.tool(["dpkg", "-x", str(next(scratch.glob("*.deb"))), "unpacked"], scratch)
            DIRECTORY.mkdir(exist_ok=True)
            (scratch / "unpacked").replace(tree)
    except AbelError as error:
        raise AbelError(f"cannot download Linux: {error}\n{ADVICE}") from error


def _image_package(binaries: apt.Apt, meta_packages: list[str]) -> str:
    known = binaries.run("apt-cache", "pkgnames", "linux-image-").split()
    for meta_package in filter(known.__contains__, meta_packages):
        dependencies = binaries.run("apt-cache", "depends", meta_package)
        if found := re.search(r"Depends: (linux-image-\d\S+)", dependencies):
            return found[1]
    raise AbelError(f"apt offers none of {', '.join(meta_packages)}")
