"""Calls that have to wait: the tests of files and mappings, on a file system that answers late."""

import re

import pytest

from abel import qemu

pytestmark = pytest.mark.abel

FAMILIES = """
    busy_text data descriptors directories exec file_errors kept_paths link_counts loading locks
    mapped_files mappings mremap names partial_transfers paths permissions rename residency
    sparse_files spawn splice storage stress_files timestamps
""".split()  # noqa: SIM905


def run_on_slowfs(machine, options, *command):
    script = f'mount -t slowfs -o {options} slowfs /tmp && cd /tmp && exec "$@"'
    result = qemu.run(machine, ["sh", "-c", script, "sh", *command])
    assert result.status == 0, result.stdout.decode()
    return result.stdout.decode()


@pytest.mark.parametrize(
    "machine",
    [
        pytest.param(qemu.Machine(timeout=600), id="one"),
        pytest.param(
            qemu.Machine(cpus=2, parallel=True, sanitized=True, timeout=3600),
            id="two-sanitized",
            marks=[pytest.mark.exhaustive, pytest.mark.alone],
        ),
    ],
)
def test_files_and_mappings(machine):
    # That test expects a page that has been written to be in memory, and here it is not.
    options = ["--check-memory", "--skip", "residency.mincore_sees_a_files_holes"]
    output = run_on_slowfs(machine, "delay=20", "guesttest", *options, *FAMILIES)
    assert set(re.findall(r"(?m)^(\w+)\.\w+ \.\.\. ok$", output)) == set(FAMILIES)


@pytest.mark.parametrize("histories", [60, pytest.param(5000, marks=pytest.mark.exhaustive)])
def test_concurrent_calls_are_atomic(histories):
    machine = qemu.Machine(cpus=3, sanitized=True, timeout=3600)
    output = run_on_slowfs(machine, "delay=20", "racecheck", f"--histories={histories}")
    assert len(re.findall("histories explained", output)) == 9


def test_failed_loads():
    """They reach the program as errors, and change nothing."""
    script = """
        mkdir /m; mount -t slowfs slowfs /m; cd /m; echo text >file; cp /bin/busybox true; ls
        exec 3<file; mount -o remount,fail=1 /m
        cat <&3; ./true; mount -o remount,fail=0 /m
        ls >/dev/null; mount -o remount,fail=1 /m; : >other
        ls; rm file; mv other file; mkdir new; mount -o remount,fail=0 /m
        ls; cat <&3; ./true && echo ran
    """
    result = qemu.run(qemu.Machine(), ["sh", "-c", script]).check()
    assert result.stdout.split() == b"file true file other true text ran".split()
    # BusyBox's ls says nothing of a listing that fails.
    assert result.stderr.count(b"Input/output error") == 5, result.stderr.decode()
