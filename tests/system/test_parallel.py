"""Parallel shell scripts give the right answers on small and large machines."""

from pathlib import Path

import pytest

from abel import qemu

SCRIPT = Path(__file__).with_name("parallel.sh")


def check_script(machine, workers, rounds):
    command = ["sh", SCRIPT.name, str(workers), str(rounds)]
    result = qemu.run(machine, command, {SCRIPT.name: SCRIPT}).check()
    found = {
        name: int(value) for name, value in map(str.split, result.stdout.decode().splitlines())
    }
    lengths = [100 * worker + round + 1 for worker in range(workers) for round in range(rounds)]
    assert result.stderr == b""
    assert found == {
        "cpus": machine.cpus,
        "cpus_used": machine.cpus,
        "counter": workers * rounds,
        "log_lines": workers * rounds,
        "distinct_log_lines": workers * rounds,
        "log_links": 1,
        "files": workers * rounds,
        "total": sum(length * (length + 1) // 2 for length in lengths),
    }


def test_one_cpu(kernel):
    check_script(qemu.Machine(kernel, cpus=1), workers=4, rounds=5)


@pytest.mark.alone
def test_four_cpus_on_parallel_host_threads(kernel):
    check_script(qemu.Machine(kernel, cpus=4, parallel=True), workers=8, rounds=8)


@pytest.mark.abel  # Linux needs minutes
def test_eighty_cpus():
    check_script(qemu.Machine(cpus=80, timeout=240), workers=80, rounds=1)
