"""`abel disk create` and `--disk`."""

import subprocess
import sys

import pytest

from abel import qemu
from abel.guest.disks import Disk


def abel(folder, *words):
    command = [sys.executable, "-m", "abel", *words]
    return subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


@pytest.mark.abel
def test_files_last_from_one_run_to_the_next(tmp_path):
    (tmp_path / "seed").mkdir()
    (tmp_path / "seed/notes").write_text("one\n")
    assert abel(tmp_path, "disk", "create", "--from", "seed", "--", "-a:b", "8M").returncode == 0
    # A process that is still using the disk does not keep it from being unmounted.
    script = "cd /mnt; echo two >>notes; sleep 100 <notes >/dev/null 2>&1 &"
    assert abel(tmp_path, "run", "--disk=-a:b", "--", "sh", "-c", script).returncode == 0
    again = abel(tmp_path, "run", "--disk=-a:b", "--disk-bus", "nvme", "--", "cat", "/mnt/notes")
    assert again.stdout == "one\ntwo\n"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["disk", "create", "precious", "8M"], "File exists"),
        (["disk", "create", "new", "1M"], "at least 2M"),
        (["disk", "create", "new", "8"], "not a size"),
        (["disk", "create", "new", "8M", "--from", "absent"], "absent"),
        (["run", "--disk", "precious", "--", "true"], "ext4"),
        (["run", "--disk", "absent", "--", "true"], "No such file"),
        (["run", "--raw-disk", ".", "--", "true"], "not a regular file"),
        (["run", "--raw-disk", "precious", "--raw-disk", "./precious", "--", "true"], "twice"),
        (["run", "--disk-bus", "nvme", "--", "true"], "needs --disk"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(words, cause, tmp_path):
    (tmp_path / "precious").write_text("mine")
    result = abel(tmp_path, *words)
    assert result.returncode != 0
    assert cause in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"precious": "mine"}


@pytest.mark.abel
def test_two_runs_cannot_have_one_image(make_image, tmp_path):
    image = make_image(4)
    with qemu.boot(qemu.Machine(disks=[Disk(image)])) as guest:
        guest.expect("# ")
        assert (
            "another run has it open" in abel(tmp_path, "run", "--disk", image, "--", "true").stderr
        )
