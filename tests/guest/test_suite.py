"""guesttest, the same binary on both kernels: one result for each family on each machine."""

import re

import pytest

from abel import qemu
from abel.base.paths import ROOT

# The others hold only programs, for tests that need a special machine.
SOURCES = sorted(path for path in ROOT.glob("user/tests/*.c") if "\nTEST(" in path.read_text())
# With one host thread for each, the vCPUs really do race.
MACHINES = [
    pytest.param(
        qemu.Machine(kernel, cpus, timeout=600, parallel=True),
        marks=[getattr(pytest.mark, kernel), *[pytest.mark.alone] * (cpus > 1)],
        id=f"{kernel}-{cpus}",
    )
    for kernel, cpus in [("abel", 1), ("abel", 4), ("linux", 2)]
]


def names_in(source):
    names = re.findall(r"^TEST\((\w+)\)", source.read_text(), re.MULTILINE)
    return [f"{source.stem}.{name}" for name in names]


@pytest.fixture(scope="module", params=MACHINES)
def outputs(request):
    """What each family printed. They share a boot, unless one hangs or panics the machine."""
    machine = request.param
    option = "--check-memory" if machine.kernel == "abel" else ""
    script = f'for family; do guesttest {option} "$family"; printf "status $?\\0"; done'
    chosen = [item for item in request.session.items if "outputs" in item.fixturenames]
    families = sorted({item.callspec.params["source"].stem for item in chosen})
    found = []
    while rest := families[len(found) :]:
        printed, failure = bytearray(), []
        try:
            qemu.run(machine, ["sh", "-c", script, "sh", *rest], on_stdout=printed.extend).check()
        except qemu.GuestError as error:
            if not printed:
                raise
            failure = [str(error)]
        found += printed.decode(errors="replace").split("\0")[:-1] + failure
    return dict(zip(families, found, strict=True))


@pytest.mark.slow_on_linux
@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_family(outputs, source):
    """On Abel, it must also give all its memory back."""
    output = outputs[source.stem]
    assert output.endswith("status 0"), output
    assert re.findall(r"^(\S+) \.\.\. ok$", output, re.MULTILINE) == names_in(source), output


@pytest.mark.abel
@pytest.mark.alone
def test_memory_check_notices_a_leak():
    script = (
        "(sleep 0.3; head -c 1000000 /dev/zero >kept) & guesttest --check-memory limits.cpu_time"
    )
    result = qemu.run(qemu.Machine(), ["sh", "-c", script])
    assert b"1 passed, 0 failed" in result.stdout
    assert result.status == 1


@pytest.mark.abel
@pytest.mark.alone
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
