"""The release, installed away from the checkout."""

import csv
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from abel.base.paths import CACHE, ROOT

pytestmark = [pytest.mark.abel, pytest.mark.linux]


def wheel(directory):
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", directory, ROOT]
    subprocess.run(command, check=True)
    return next(directory.glob("*.whl"))


@pytest.mark.parametrize(
    "source",
    [wheel, pytest.param(lambda _: f"git+file://{ROOT}", marks=pytest.mark.exhaustive, id="git")],
)
def test_installed_abel_runs_and_benchmarks(source, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "ABEL_BUILD"}
    environment["XDG_CACHE_HOME"] = str(tmp_path / "cache")

    def run(*command):
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    # The dependencies and Linux are borrowed from the checkout, to save downloading them again.
    prefix = tmp_path / "venv"
    venv.create(prefix)
    python, abel = prefix / "bin/python", prefix / "bin/abel"
    packages = Path(sysconfig.get_path("purelib", vars={"base": prefix}))
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", source(tmp_path))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/abel").symlink_to(CACHE)

    assert str(prefix) in run(
        python, "-c", "from abel.base.paths import built; print(built('kernel.elf'))"
    )
    assert run(abel, "run", "--", "uname", "-r").endswith("-abel\n")
    run(abel, "bench", "--quick", "--cpus=1", "--only=openbench")
    rows = csv.DictReader((tmp_path / "build/bench/results.csv").read_text().splitlines())
    assert {row["kernel"] for row in rows if float(row["instructions_per_op"]) > 0} == {
        "abel",
        "linux",
    }

    licences = packages / "abel/bundle/licences"
    assert "source package busybox" in (licences / "busybox-static.txt").read_text()
    assert (licences / "GPL-2").exists()
    assert (packages / "abel/commuter/report/page.html").exists()
