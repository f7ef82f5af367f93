"""guesttest, the same binary on both kernels: one boot each, and one result for each family."""

import re

import pytest

from abel import qemu
from abel.paths import ROOT

SOURCES = sorted((ROOT / "user/tests").glob("*.c"))
SECONDS = 600


def run_suite(machine, *arguments):
    return qemu.run(machine, ["guesttest", *arguments])


def names_in(source):
    names = re.findall(r"^TEST\((\w+)\)", source.read_text(), re.MULTILINE)
    return [f"{source.stem}.{name}" for name in names]


@pytest.fixture(scope="module")
def outcomes(kernel):
    """What each test printed after its name."""
    output = run_suite(qemu.Machine(kernel, timeout=SECONDS)).stdout.decode()
    return dict(re.findall(r"^(\w+\.\w+) \.\.\. (ok$|.*?FAILED.*?$)", output, re.M | re.DOTALL))


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_family(outcomes, source):
    names = names_in(source)
    assert names
    assert {name: outcomes.get(name) for name in names} == dict.fromkeys(names, "ok")


@pytest.mark.abel
@pytest.mark.parametrize("cpus", [1, 4])
def test_suite_gives_all_memory_back(cpus):
    result = run_suite(qemu.Machine(cpus=cpus, timeout=SECONDS), "--check-memory").check()
    assert b"free memory:" in result.stdout


@pytest.mark.abel
def test_memory_check_notices_a_leak():
    script = (
        "(sleep 0.3; head -c 1000000 /dev/zero >kept) & guesttest --check-memory limits.cpu_time"
    )
    result = qemu.run(qemu.Machine(), ["sh", "-c", script])
    assert b"1 passed, 0 failed" in result.stdout
    assert result.status == 1


@pytest.mark.abel
def test_runner_reports_failures_and_carries_on():
    # Beside a spinning loop, one second of CPU time takes two.
    script = """
        rm /dev/full; guesttest system.devices system.mount; echo $?
        while :; do :; done & guesttest --timeout 1 limits.cpu_time; echo $?; kill $!
    """
    first, *rest = qemu.run(qemu.Machine(), ["sh", "-c", script]).stdout.decode().splitlines()
    assert re.match(r"system.devices \.\.\. user/tests/system.c:\d+: .*/dev/full", first)
    assert rest == [
        *("FAILED", "system.mount ... ok", "1 passed, 1 failed", "1"),
        *("limits.cpu_time ... FAILED: still running after 1 s", "0 passed, 1 failed", "1"),
    ]
