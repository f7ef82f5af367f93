"""The development kernel builds, passes the guest tests, and leaves the optimised one alone."""

import subprocess

import pytest

from abel.base.paths import ROOT, built


@pytest.mark.abel
@pytest.mark.exhaustive
def test_guest_tests_pass():
    before = built("kernel.elf").stat().st_mtime_ns
    command = [ROOT / "abel", "run", "--dev", "--timeout=1200", "--", "guesttest", "--timeout=300"]
    subprocess.run(command, check=True)
    assert built("kernel.elf").stat().st_mtime_ns == before
