"""Unmodified software gives the right result, and a wrong result does not pass."""

import pytest

from abel import cli, qemu
from abel.apps import measure
from abel.apps.catalog import APPLICATIONS
from abel.base import cpio
from abel.guest import job

TIMEOUT = 240


@pytest.mark.abel
@pytest.mark.parametrize(
    "name",
    [
        "sqlite",
        "nginx",
        "index",
        *(pytest.param(each, marks=pytest.mark.exhaustive) for each in ("memcached", "build")),
    ],
)
def test_application_gives_the_right_result(name):
    assert measure.seconds(measure.Case("abel", APPLICATIONS[name], 2, quick=True), TIMEOUT) > 0


@pytest.mark.abel
def test_wrong_result_fails():
    machine, command, files = measure.Case("abel", APPLICATIONS["index"], 1, True).plain_job()
    wrong = cpio.file(files["expected"].data.replace(b" 7 ", b" ", 1))
    result = qemu.run(machine, command, {**files, "expected": wrong})
    assert result.status != 0 and b"differ" in result.stderr


@pytest.mark.abel
def test_package_brings_python_with_its_library(capfd):
    script = """if True:
        import multiprocessing, sqlite3, subprocess, sys
        with multiprocessing.Pool(2) as pool:
            print(sum(pool.map(abs, range(-10, 0))))
        print(sqlite3.connect("db").execute("select 6 * 7").fetchone()[0], flush=True)
        sys.exit(subprocess.run(["uname"]).returncode + 3)
    """
    assert cli.main(["run", "--package", "python3", "--", "python3", "-c", script]) == 3
    output, errors = capfd.readouterr()
    assert output == "55\n42\nLinux\n"
    assert all(line.startswith("Downloading ") for line in errors.splitlines())


@pytest.mark.abel
def test_run_ends_by_naming_what_was_missing(capfd):
    script = "swapoff /tmp; swapoff /tmp; unshare -n true; exit 4"
    missing = "namespaces for users, networks, control groups and time"
    assert cli.main(["run", "--", "sh", "-c", script]) == 4
    assert capfd.readouterr().err.endswith(f"what Abel lacks: system call swapoff, {missing}\n")


@pytest.mark.abel
def test_image_may_fill_more_than_half_of_memory():
    machine = qemu.Machine(memory_mib=160)
    files = {"large": cpio.file(bytes(range(256)) * (90 << 12))}
    archive = job.initramfs_with(["sh", "-c", "wc -c <large >/dev/console"], files, 1 << 30)
    with qemu.boot(machine, archive) as guest:
        guest.expect(str(90 << 20))
