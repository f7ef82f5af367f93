"""Each checker of the sanitized kernel catches a planted bug, and finds none in the guest tests."""

import re
from dataclasses import replace

import pytest

from abel import qemu
from abel.base.paths import ROOT
from abel.fuzz import crashes

pytestmark = pytest.mark.abel

SANITIZED = qemu.Machine(memory_mib=128, sanitized=True)
COUNTED = qemu.Machine(memory_mib=512, sanitized=True, icount=True, timeout=600)

REPORTS = {
    "use-after-free": r"read after free: .*Specimen",
    "use-after-grace": r"read after free: .*Specimen",
    "use-of-free-page": "read after free: page",
    "double-free": "freed twice: bytes",
    "heap-overflow": "write out of bounds: bytes",
    "stack-overflow": "write out of bounds, on the stack",
    "index": "undefined behaviour: the standard library needs",
    "signed-overflow": r"planted.cc:\d+: undefined behaviour: signed addition",
    "stale-heap": "uninitialised memory, at offset 0 of 16",
    "stale-stack": "uninitialised memory, at offset 8 of 16",
    "lock-order": r"lock order has a cycle.*(\n.*planted.cc.*){3}\n +on core",
    "copy-under-fault-lock": "lock order has a cycle",
    "sleep-with-lock": r"sleeping with a lock, taken at\n.*planted.cc",
    "sleep-with-borrow": "a borrowed pointer outlived a safe point",
    "leak": r"leaked: 1 of .*Specimen",
}
REPORTS_WHEN_COUNTED = {"long-stretch": r"no safe point for \d+ instructions(.|\n)*planted.cc"}
REPORTS_AFTER_A_FAILURE = {
    "leak-on-failure": r"leaked: 1 of .*Specimen",
    "half-done": "failed, but changed identity",
}


def finding_from(mistake, *, inject=False, machine=SANITIZED):
    program = [f'check ABEL_CHECK_PLANT "{mistake}" OUT']
    return crashes.run_batch(machine, [program], crashes.Hazards(inject)).finding


def test_every_planted_mistake_is_tried():
    planted = re.findall(r'MISTAKE\(\s*"(.*?)"', (ROOT / "kernel/check/planted.cc").read_text())
    assert planted == [*REPORTS, *REPORTS_WHEN_COUNTED, *REPORTS_AFTER_A_FAILURE]


@pytest.mark.parametrize("mistake", REPORTS)
def test_mistake_is_caught(mistake):
    report = finding_from(mistake).report
    assert re.search(REPORTS[mistake], report), report


@pytest.mark.parametrize("mistake", REPORTS_AFTER_A_FAILURE)
def test_mistake_is_caught_only_by_injection(mistake):
    assert finding_from(mistake) is None
    assert re.search(REPORTS_AFTER_A_FAILURE[mistake], finding_from(mistake, inject=True).report)


@pytest.mark.parametrize("mistake", REPORTS_WHEN_COUNTED)
def test_mistake_is_caught_only_when_counted(mistake):
    assert finding_from(mistake) is None
    report = finding_from(mistake, machine=COUNTED).report
    assert re.search(REPORTS_WHEN_COUNTED[mistake], report), report


def test_large_calls_have_safe_points():
    qemu.run(COUNTED, ["guesttest", "large_calls"]).check()


def test_a_lone_core_settles_its_records_of_inodes():
    """It passes several epochs between two ticks only if time is counted in instructions."""
    test = "link_counts.files_are_freed_on_another_cpu"
    qemu.run(replace(COUNTED, cpus=2), ["guesttest", test]).check()


@pytest.mark.alone
def test_guest_tests_raise_no_report():
    machine = qemu.Machine(cpus=4, sanitized=True, timeout=1200)
    result = qemu.run(machine, ["guesttest", "--check-memory", "--timeout=120"])
    unusual = [line for line in result.stdout.decode().splitlines() if not line.endswith(" ok")]
    assert result.status == 0, unusual
    assert b"free memory:" in result.stdout


def test_rename_in_two_steps_is_caught():
    machine = qemu.Machine(cpus=3, sanitized=True, parallel=False, timeout=600)
    result = qemu.run(machine, ["racecheck", "--plant", "--histories=20000", "names"])
    assert result.status == 1
    assert b"no order of these calls explains their results" in result.stdout
