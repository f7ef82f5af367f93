"""netbench, run as `abel bench` and `abel scale` run it."""

import csv

import pytest

from abel import qemu
from abel.bench import plan

MODES = plan.BENCHMARKS[plan.NETWORK]
OPERATIONS = 50


def test_every_mode_on_several_cores(kernel):
    machine = qemu.Machine(kernel, 3, kernel_options=plan.boot_options(plan.NETWORK, kernel))
    modes = [*MODES, *(f"{mode}:16K" for mode in MODES)]
    command = plan.command(plan.NETWORK, ",".join(modes), 3, kernel)
    output = qemu.run(machine, [*command, f"--operations={OPERATIONS}"]).check().stdout.decode()
    rows = [(row["mode"], int(row["operations"])) for row in csv.DictReader(output.splitlines())]
    assert rows == [(mode, 3 * OPERATIONS) for mode in modes]


@pytest.mark.abel
def test_bad_options_are_refused():
    script = "netbench --address nowhere; netbench --mode request:1M; openbench --address 127.0.0.1"
    errors = qemu.run(qemu.Machine(), ["sh", "-c", script]).stderr.decode()
    assert "'nowhere' is not an IPv4 address" in errors
    assert "N may be at most 16384" in errors
    assert "unrecognized option: address" in errors
