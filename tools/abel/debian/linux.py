"""The Linux that Abel is compared with: Debian's, unpacked under .cache/ and never installed."""

import os
import re
import sys
from pathlib import Path

from abel.base.errors import AbelError
from abel.base.paths import CACHE
from abel.debian import apt

# In order of preference. Each depends on the package that holds the current image.
META_PACKAGES = [
    "linux-image-6.12-cloud-amd64",
    "linux-image-cloud-amd64",
    "linux-image-amd64",
    "linux-image-virtual",
]

# Linux at its fastest: no hardening, auditing or randomisation, and ramfs rather than tmpfs.
BEST_OPTIONS = (
    "mitigations=off init_on_alloc=0 audit=0 lsm=capability randomize_kstack_offset=off "
    "no_timer_check "
    "norandmaps noreplace-smp cryptomgr.notests nokaslr tsc=reliable rootfstype=ramfs"
)

ADVICE = "Set ABEL_LINUX to the path of an x86-64 Linux image (vmlinuz) to use your own."


def image() -> Path:
    """The kernel image: ABEL_LINUX if that is set, or else Debian's, fetched on first use."""
    if chosen := os.environ.get("ABEL_LINUX"):
        if not Path(chosen).is_file():
            raise AbelError(f"ABEL_LINUX names {chosen}, which is not a file")
        return Path(chosen)
    directory = CACHE / "linux"
    if not any(directory.glob("vmlinuz-*")):
        _fetch(directory)
    return max(directory.glob("vmlinuz-*"))


def _fetch(directory: Path) -> None:
    print(f"Downloading Linux into {directory}; it will not be installed", file=sys.stderr)
    try:
        with apt.scratch_directory() as scratch:
            binaries = apt.binaries()
            binaries.run("apt-get", "download", _image_package(binaries), directory=scratch)
            apt.tool(["dpkg", "-x", str(next(scratch.glob("*.deb"))), "unpacked"], scratch)
            directory.mkdir(exist_ok=True)
            for path in sorted((scratch / "unpacked/boot").iterdir()):
                path.replace(directory / path.name)
    except AbelError as error:
        raise AbelError(f"cannot download Linux: {error}\n{ADVICE}") from error


def _image_package(binaries: apt.Apt) -> str:
    known = binaries.run("apt-cache", "pkgnames", "linux-image-").split()
    for meta_package in filter(known.__contains__, META_PACKAGES):
        dependencies = binaries.run("apt-cache", "depends", meta_package)
        if found := re.search(r"Depends: (linux-image-\d\S+)", dependencies):
            return found[1]
    raise AbelError(f"apt offers none of {', '.join(META_PACKAGES)}")
