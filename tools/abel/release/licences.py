"""Gathers the licences of what a wheel or a boot image carries, from Debian's packages.

The wheel's build runs this before it has any dependency, so it needs the standard library only.
"""

import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from abel.base.paths import ROOT, product

# BusyBox is linked with glibc, our programs with musl, and all of them with libgcc.
IN_THE_GUEST = ["busybox-static", "libc6", "musl", "libgcc-s1"]


def write(directory: Path, packages: Iterable[str]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    if (ROOT / "licences").is_dir():  # an installed wheel knows better than its host
        shutil.copytree(ROOT / "licences", directory, dirs_exist_ok=True)
    shutil.copyfile(ROOT / "LICENSE", directory / "abel.txt")
    for library in ("lwip", "zlib"):
        if (licence := product(f"{library}-licence.txt")).exists():  # the kernel's build left it
            shutil.copyfile(licence, directory / f"{library}.txt")
    for package in packages:
        notice, copy = Path("/usr/share/doc", package, "copyright"), directory / f"{package}.txt"
        if package in IN_THE_GUEST and (ROOT / "licences").is_dir():
            continue
        text = notice.read_text() if notice.exists() else f"This system has no {notice}.\n"
        copy.write_text(f"{_source_of(package)}\n\n{text}")
        for full_text in set(re.findall(r"/usr/share/common-licenses/[\w.-]*\w", text)):
            if Path(full_text).exists():
                shutil.copyfile(full_text, directory / Path(full_text).name)


def _source_of(package: str) -> str:
    if not shutil.which("dpkg-query"):
        return package
    form = "From Debian's source package ${source:Package}, version ${source:Version}.\n"
    query = ["dpkg-query", "--show", f"--showformat={form}", package]
    return subprocess.run(query, capture_output=True, text=True).stdout.partition("\n")[0]
