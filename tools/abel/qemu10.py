"""QEMU 10 for Debian 12, from its backports: unpacked under .cache/ and never installed."""

import re
import subprocess
import sys
from pathlib import Path

from abel import qemu
from abel.base.paths import CACHE
from abel.debian import apt

PACKAGES = ["qemu-system-x86", "qemu-system-data", "seabios"]
DIRECTORY = CACHE / "qemu10"

SCRIPT = """#!/bin/sh
usr=$(dirname "$0")/usr
exec "$usr/bin/qemu-system-x86_64" -L "$usr/share/qemu" -L "$usr/share/seabios" "$@"
"""


def program() -> Path:
    """A value for ABEL_QEMU, fetched on first use. It borrows the installed QEMU's libraries."""
    if DIRECTORY.exists():
        return DIRECTORY / "qemu"
    with apt.scratch_directory() as scratch:
        if not DIRECTORY.exists():
            print(f"Downloading QEMU into {DIRECTORY}; it will not be installed", file=sys.stderr)
            backports = apt.backports("bookworm", scratch)
            backports.run("apt-get", "download", *PACKAGES, directory=scratch)
            for deb in scratch.glob("*.deb"):
                apt.tool(["dpkg", "-x", str(deb), "tree"], scratch)
            (scratch / "tree/qemu").write_text(SCRIPT)
            (scratch / "tree/qemu").chmod(0o755)
            (scratch / "tree").replace(DIRECTORY)
    return DIRECTORY / "qemu"


def in_place_of_older(version: int) -> Path | None:
    """None if the usual QEMU is of that version or a later one."""
    text = subprocess.run([qemu.program(), "--version"], capture_output=True, text=True).stdout
    found = re.search(r"version (\d+)", text)
    return program() if found and int(found[1]) < version else None


if __name__ == "__main__":
    print(program())
