"""Builds the tests in strace's source. They run against Debian's strace, of the same version."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from abel import qemu
from abel.base import cpio
from abel.base.paths import CACHE
from abel.debian import apt
from abel.guest import job

BUILD = CACHE / "suites/strace"
PACKAGES = ["strace", "dash", "coreutils", "diffutils", "gawk", "grep", "sed", "util-linux"]


def _tests_directory() -> Path:
    """Configures the source, on first use."""
    tree = apt.source_tree("strace").resolve()
    if not (BUILD / "tests/Makefile").exists():
        print(f"Configuring strace's tests in {BUILD}", file=sys.stderr)
        BUILD.mkdir(parents=True, exist_ok=True)
        features = "mpers", "stacktrace", "dependency-tracking", "maintainer-mode"
        options = [f"--disable-{feature}" for feature in features]
        apt.tool(
            [str(tree / "configure"), *options, "--without-libselinux", "CFLAGS=-O0 -w -s"], BUILD
        )
    return tree / "tests"


def _make(*arguments: str) -> str:
    """A program that fails to build is absent, so its test fails on both kernels."""
    command = ["make", "-sk", f"-j{qemu.host_cores()}", "-o", "Makefile", *arguments]
    return subprocess.run(command, cwd=BUILD / "tests", capture_output=True, text=True).stdout


def _variable(name: str) -> list[str]:
    return _make(f"--eval=show: ; @echo $({name})", "show").split()


def list_tests() -> list[str]:
    _tests_directory()
    return sorted({name.removesuffix(".test") for name in _variable("TESTS")})


def files_for(names: Sequence[str]) -> job.Files:
    """The suite's scripts and data, and the programs that these tests' scripts mention."""
    sources = _tests_directory()
    programs = set(_variable("check_PROGRAMS"))
    scripts = {path.name: path for path in sources.iterdir() if path.suffix in (".sh", ".test")}
    words = {f"{name}.test" for name in names} | {"init.sh"}
    read: set[str] = set()
    while unread := (words & scripts.keys()) - read:
        for script in unread:
            words |= set(re.findall(r"\w[\w.+-]*", scripts[script].read_text(errors="replace")))
        read |= unread
    stems = {name.removesuffix(".gen") for name in names}
    wanted = sorted(programs & (words | stems))
    print(f"Compiling {len(wanted):,} programs for strace's tests", file=sys.stderr)
    _make("ksysent.h", "scno.h")
    _make(*wanted)
    built = [path for name in wanted if (path := BUILD / "tests" / name).exists()]
    data = [path for path in sources.iterdir() if path.suffix not in (".c", ".h", ".am")]
    return {
        f"strace/{path.name}": cpio.file(
            path.read_bytes(), 0o755 if os.access(path, os.X_OK) else 0o644
        )
        for path in data + built
        if path.is_file()
    }
