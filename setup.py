"""Builds the kernel into the wheel. pyproject.toml has everything else."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
PRODUCTS = ["kernel.elf", "kernel.debug", "initramfs.cpio", "mtrace.so", "mtrace-replay", "root"]
SOURCES = ["LICENSE", "fs", "kernel", "libc", "user", "vm"]  # for gdb, reports and guest scripts


def copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if source.is_dir() else shutil.copy)(source, destination)


class BuildWithKernel(build_py):
    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return
        build = ROOT / os.environ.get("ABEL_BUILD", "build")
        subprocess.run([ROOT / "scripts/setup.sh", "--check"], check=True)
        subprocess.run(
            ["make", "--silent", "-C", ROOT, f"BUILD={os.path.relpath(build, ROOT)}", "all"],
            check=True,
        )

        bundle = Path(self.build_lib, "abel/bundle")
        for name in PRODUCTS:
            copy(build / name, bundle / "build" / name)
        for name in SOURCES:
            copy(ROOT / name, bundle / name)
        sys.path.insert(0, str(ROOT / "tools"))
        from abel.release import licences

        licences.write(bundle / "licences", licences.IN_THE_GUEST)


# A fresh directory, so that nothing of an earlier wheel or of make's own gets into this one.
with tempfile.TemporaryDirectory() as scratch:
    setup(
        cmdclass={"build_py": BuildWithKernel},
        options={"build": {"build_base": scratch}, "bdist_wheel": {"plat_name": "linux_x86_64"}},
    )
