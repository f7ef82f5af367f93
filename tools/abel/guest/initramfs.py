"""Builds the root file system that both kernels boot: BusyBox, /etc and our programs.

The Makefile runs this before there is a Python environment, so it needs the standard library only.
"""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from abel.base import cpio

DIRECTORIES = ["/bin", "/dev", "/etc", "/mnt", "/proc", "/root", "/run", "/sys", "/usr", "/var"]
LINKS = {
    "/init": "bin/init",
    "/sbin": "bin",
    "/usr/bin": "../bin",
    "/usr/sbin": "../bin",
    "/etc/resolv.conf": "/proc/net/pnp",
}
TEXT_FILES = {
    "/etc/passwd": "root:x:0:0:root:/root:/bin/sh\n"
    "user:x:1000:1000:user:/tmp:/bin/sh\n"
    "nobody:x:65534:65534:nobody:/:/bin/false\n",
    "/etc/group": "root:x:0:\nuser:x:1000:\nnogroup:x:65534:\n",
    "/etc/hosts": "127.0.0.1 localhost abel\n",
    "/etc/profile": "case $(uname -r) in *-abel) PS1=Abel ;; *) PS1=Linux ;; esac\n"
    "PS1=$PS1':\\w\\$ '\n",
}


def root_entries(busybox: Path, programs: Sequence[Path]) -> dict[str, cpio.Entry]:
    applets = subprocess.run([busybox, "--list"], capture_output=True, text=True, check=True)
    return {
        **{path: cpio.directory() for path in DIRECTORIES},
        **{path: cpio.directory(0o1777) for path in ("/tmp", "/var/tmp")},
        **{path: cpio.symlink(target) for path, target in LINKS.items()},
        **{path: cpio.file(text.encode()) for path, text in TEXT_FILES.items()},
        **{f"/bin/{applet}": cpio.symlink("busybox") for applet in applets.stdout.split()},
        "/bin/busybox": cpio.file(busybox.read_bytes(), 0o755),
        **{f"/bin/{program.name}": cpio.file(program.read_bytes(), 0o755) for program in programs},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the initramfs.")
    parser.add_argument("--busybox", type=Path, required=True, help="a static BusyBox")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("programs", type=Path, nargs="*", help="programs for /bin")
    arguments = parser.parse_args()
    if not arguments.busybox.is_file():
        sys.exit(f"There is no BusyBox at {arguments.busybox}: run make setup, or set BUSYBOX.")
    arguments.output.write_bytes(cpio.archive(root_entries(arguments.busybox, arguments.programs)))


if __name__ == "__main__":
    main()
