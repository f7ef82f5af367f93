"""Runs each TEST of the C++ files here, which `make host-tests` builds."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from abel.base.paths import ROOT, built

FOLDERS = {"thread": ".", "address": ".", "explore": "explore", "parsers": "parsers"}
WITH_THREADS = {"thread", "address"}  # which must really race
CASES = [
    pytest.param(build, name, marks=[pytest.mark.alone] * (build in WITH_THREADS))
    for build, folder in FOLDERS.items()
    for source in sorted((Path(__file__).parent / folder).glob("*_test.cc"))
    for name in re.findall(r"^TEST\((\w+)\)", source.read_text(), re.MULTILINE)
]

# By the test that must notice it : the build, a file, and a change that takes a safeguard out.
PLANTED = {
    "false_zeros": ("explore", "kernel/sync/refcache.cc", "doubtful ? kUnderReview", "false ? 0"),
    "fold_meets_expansion": (
        "explore",
        "vm/radix/radix_lock.hh",
        "descend<true>",
        "descend<false>",
    ),
    "lookups_meet_growth": (
        *("explore", "fs/name_table/name_table.hh"),
        *(": is_stale(*buckets, name.hash())", ": false"),
    ),
    "removal_meets_switches": (
        "explore",
        "kernel/arch/cpu/tlb.cc",
        "place_.compare_exchange_weak(place, kNowhere)",
        "true",
    ),
    "damaged_programs": ("parsers", "kernel/exec/elf.cc", "(!in_file ||", "("),
    "damaged_archives": ("parsers", "fs/initramfs/cpio.cc", "name_size > name_.size()", "false"),
    "damaged_firmware_tables": (
        *("parsers", "kernel/arch/firmware/acpi.hh"),
        *("offset + length <= bytes_.size()", "true"),
    ),
    "random_boot_lines": ("parsers", "kernel/arch/firmware/boot_info.cc", 'word == "--"', "false"),
}


def run_test(program, *arguments):
    # GCC 12's sanitizers cannot start under the wider address randomisation of newer hosts.
    fixed = ["setarch", "--addr-no-randomize"]
    if subprocess.run([*fixed, "true"], capture_output=True).returncode != 0:
        fixed = []
    return subprocess.run(
        [*fixed, program, *arguments],
        env=os.environ | {"TSAN_OPTIONS": "halt_on_error=1"},
        capture_output=True,
        text=True,
        timeout=1800,
    )


@pytest.mark.parametrize(("build", "name"), CASES)
def test_kernel_code(build, name):
    result = run_test(built(f"host/{build}/tests.elf"), name)
    assert result.returncode == 0, result.stderr


@pytest.mark.exhaustive
def test_race_that_takes_three_preemptions():
    result = run_test(built("host/explore/tests.elf"), "one_key_meets_a_fold", "3")
    assert result.returncode == 0, result.stderr


@pytest.mark.exhaustive
@pytest.mark.parametrize(("build", "name"), CASES)
def test_kernel_code_at_length(build, name):
    """The number is a seed, or for the explorer the bound on preemptions."""
    for number in [3] if build == "explore" else range(1, 6):
        result = run_test(built(f"host/{build}/tests.elf"), name, str(number))
        assert result.returncode == 0, result.stderr


@pytest.fixture(scope="module")
def spoiled_tree(tmp_path_factory):
    """A copy of the sources with every planted bug, built."""
    tree = tmp_path_factory.mktemp("spoiled")
    for folder in ("kernel", "vm", "fs", "libc", "tests/host"):
        shutil.copytree(ROOT / folder, tree / folder)
    for _, path, right, wrong in PLANTED.values():
        source = (tree / path).read_text()
        assert right in source, f"{path} no longer has {right}"
        (tree / path).write_text(source.replace(right, wrong))
    programs = {f"build/host/{build}/tests.elf" for build, *_ in PLANTED.values()}
    make = [
        "make",
        "-f",
        "tests/host/build.mk",
        f"-j{os.cpu_count()}",
        "BUILD=build",
        "WERROR=-w -g0",
    ]
    subprocess.run([*make, *programs], cwd=tree, check=True, env={"PATH": os.environ["PATH"]})
    return tree


@pytest.mark.parametrize("name", PLANTED)
@pytest.mark.exhaustive
def test_planted_bug_is_caught(spoiled_tree, name):
    result = run_test(spoiled_tree / f"build/host/{PLANTED[name][0]}/tests.elf", name)
    assert result.returncode != 0
    assert re.search("panic: |AddressSanitizer|Assertion", result.stderr)
