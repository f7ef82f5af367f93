"""The outside test suites: where their tests come from, and how the guest runs them."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from abel import qemu
from abel.base.paths import CACHE, ROOT
from abel.debian import apt, packages
from abel.guest import job
from abel.suites import strace as strace_tests

RUNNERS = ROOT / "user/suites"
MEMORY_MIB = 2048

PYTHON_PACKAGES = ["python3", "libpython3.11-testsuite", "netbase"]
PYTHON_MODULES = [
    *("os", "posix", "shutil", "mmap", "fcntl", "signal", "subprocess", "threading"),
    *("select", "poll", "epoll", "pty", "socket"),
]

# Whole facilities that Abel lacks, and what shows that a test is about one.
ABSENT_IN_PYTHON_NAME = {
    "other address families": r"test_socket\.\w*(CAN|ISOTP|J1939|RDS|TIPC|VSOCK|QIPCRTR|Bluetooth"
    r"|LinuxKernelCryptoAPI)",
}
ABSENT_IN_STRACE_NAME = {
    "user namespaces": r"pidns|userns",  # the first kind make one of those too
    "BPF programs": r"^bpf",
    "fanotify": r"^fanotify",
    "keyrings": r"^(keyctl|add_key|request_key)",
    "modules": r"_module",
}


@dataclass(frozen=True)
class Suite:
    """`runner` takes a file of test names, and prints "passed|skipped|failed NAME [WHY]" lines."""

    tests: Mapping[str, str]  # for each, the absent facility that it is about, or ""
    runner: Sequence[str]
    files: job.Files
    # QEMU is so slow over `pause` that these are better off with a clock that follows the host's.
    spinners: Set[str] = frozenset()
    # Builds what only these tests need, for a suite that is too dear to build whole.
    files_for: Callable[[Sequence[str]], job.Files] = lambda _names: {}


def _facility(patterns: Mapping[str, str], text: str) -> str:
    return next((name for name, pattern in patterns.items() if re.search(pattern, text)), "")


def _compile(source: Path, program: Path, tree: Path) -> None:
    """As the suite's Makefile does, but warnings pass. A test that fails to build is absent."""
    program.parent.mkdir(parents=True, exist_ok=True)
    flags = ["-O2", "-s", "-w", "-std=gnu99", "-D_POSIX_C_SOURCE=200112L", "-D_GNU_SOURCE"]
    command = ["gcc", *flags, f"-I{tree}/include", str(source), "-o", str(program), "-lm"]
    subprocess.run(command, capture_output=True)


def posix() -> Suite:
    """Debian's binary package holds only a log, so the tests are built from its source."""
    tree = apt.source_tree("posixtestsuite")
    programs = CACHE / "posixtestsuite"
    sources = {
        str(path.relative_to(tree / "conformance").with_suffix("")): path
        for path in sorted(tree.glob("conformance/**/[0-9]*-[0-9]*.c"))
        if "buildonly" not in path.name
    }
    if not programs.exists():
        print(f"Compiling {len(sources):,} POSIX tests into {programs}", file=sys.stderr)
        partial = programs.with_suffix(".partial")
        with ThreadPoolExecutor(qemu.host_cores()) as pool:
            list(pool.map(lambda name: _compile(sources[name], partial / name, tree), sources))
        partial.replace(programs)
    tests = {name: "" for name in sources if (programs / name).exists()}
    files: job.Files = {**packages.files_for(["libc6"]), "posix": programs, "suites": RUNNERS}
    return Suite(tests, ["suites/posix.sh"], files, {name for name in tests if "_spin_" in name})


def cpython() -> Suite:
    """The tests are those that Linux lists."""
    files: job.Files = {**packages.files_for(PYTHON_PACKAGES), "suites": RUNNERS}
    runner = ["/usr/bin/python3", "suites/cpython.py"]
    listing = [*runner, "--list", *(f"test_{module}" for module in PYTHON_MODULES)]
    listed = CACHE / "cpython-tests"
    if not listed.exists():
        machine = qemu.Machine("linux", 1, MEMORY_MIB, timeout=600)
        listed.write_bytes(qemu.run(machine, listing, files).check().stdout)
    # Importing a module of tests can print other things.
    names = [word for word in listed.read_text().split() if word.startswith("test_")]
    return Suite({name: _facility(ABSENT_IN_PYTHON_NAME, name) for name in names}, runner, files)


def liburing() -> Suite:
    """Its own Makefile builds the tests, in a copy of Debian's source."""
    programs = CACHE / "suites/liburing"
    if not programs.exists():
        print(f"Compiling liburing's tests into {programs}", file=sys.stderr)
        programs.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=programs.parent) as scratch:
            tree = shutil.copytree(apt.source_tree("liburing"), Path(scratch, "tree"))
            make = ["make", f"-j{qemu.host_cores()}", "CFLAGS=-O1 -s -w", "ENABLE_SHARED=0", "-C"]
            for command in ["./configure"], [*make, "src"], [*make, "test"]:
                subprocess.run(command, cwd=tree, capture_output=True, check=True)
            (built := tree / "built").mkdir()
            for program in tree.glob("test/*.t"):
                program.replace(built / program.name)
            built.replace(programs)
    names = sorted({path.stem for path in programs.iterdir()} - {"exec-target"})
    libraries = packages.files_for(["libc6", "libstdc++6"])
    files: job.Files = {**libraries, "liburing": programs, "suites": RUNNERS}
    return Suite(dict.fromkeys(names, ""), ["suites/liburing.sh"], files)


def strace() -> Suite:
    tests = {name: _facility(ABSENT_IN_STRACE_NAME, name) for name in strace_tests.list_tests()}
    files: job.Files = {**packages.files_for(strace_tests.PACKAGES), "suites": RUNNERS}
    return Suite(tests, ["suites/strace.sh"], files, files_for=strace_tests.files_for)


SUITES: dict[str, Callable[[], Suite]] = {
    "posix": posix,
    "cpython": cpython,
    "liburing": liburing,
    "strace": strace,
}
