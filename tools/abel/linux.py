"""The Linux that Abel is compared with: Debian's, unpacked under .cache/ and never installed."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from shutil import which

from abel.errors import AbelError
from abel.paths import CACHE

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
    if not which("apt-get"):
        raise AbelError(f"cannot download Linux without apt. {ADVICE}")
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        scratch = Path(name)
        (scratch / "lists/partial").mkdir(parents=True)
        # Package lists of our own are fresh, and need no root.
        private = [f"-oDir::State::Lists={scratch}/lists", f"-oDir::Cache={scratch}"]
        print(f"Downloading Linux into {directory}; it will not be installed", file=sys.stderr)
        _output(["apt-get", *private, "update"], scratch)
        package = _image_package(private, scratch)
        _output(["apt-get", *private, "download", package], scratch)
        _output(["dpkg", "-x", str(next(scratch.glob("*.deb"))), "unpacked"], scratch)
        for path in sorted((scratch / "unpacked/boot").iterdir()):
            path.replace(directory / path.name)


def _image_package(apt_options: list[str], scratch: Path) -> str:
    known = _output(["apt-cache", *apt_options, "pkgnames", "linux-image-"], scratch).split()
    for meta_package in filter(known.__contains__, META_PACKAGES):
        dependencies = _output(["apt-cache", *apt_options, "depends", meta_package], scratch)
        if found := re.search(r"Depends: (linux-image-\d\S+)", dependencies):
            return found[1]
    raise AbelError(f"apt offers none of {', '.join(META_PACKAGES)}. {ADVICE}")


def _output(command: list[str], directory: Path) -> str:
    result = subprocess.run(
        command, cwd=directory, env=os.environ | {"LC_ALL": "C"}, capture_output=True, text=True
    )
    if result.returncode != 0:
        raise AbelError(f"cannot download Linux: {result.stderr.strip()}\n{ADVICE}")
    return result.stdout
