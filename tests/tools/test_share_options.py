"""What `--share` accepts, and what it refuses before anything boots."""

import os
from pathlib import Path

import pytest

from abel import cli
from abel.guest import shares
from abel.guest.shares import Share

pytestmark = pytest.mark.usefixtures("small_build")


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["a/src", "b/src", *(f"many/{n}" for n in range(shares.MOST_SHARES + 1))]:
        Path(name).mkdir(parents=True)
    Path("file").touch()
    Path("loop").symlink_to("loop")
    Path("top").symlink_to("/")


MANY = " ".join(f"--share many/{n}" for n in range(shares.MOST_SHARES + 1))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run --share absent", "cannot share absent: No such file or directory"),
        ("run --share-ro file", "cannot share file: it is not a folder"),
        ("run --share loop", "cannot share loop: Too many levels"),
        ("run --share /", "the whole root"),
        ("run --share top", "the whole root"),
        ("run --share a/src --share-ro b/src", "both a/src and b/src: they have the same name"),
        ("run --share a --share-ro a/", "both writable and read-only"),
        ("run --share a/src --copy b/src", "it would hide the copy /root/src"),
        ("run --share a --bochs corei7_haswell_4770", "--share needs QEMU"),
        ("sharing --share absent", "cannot share absent"),
        ("image --share a", "use --copy"),
        pytest.param(f"run {MANY}", "more than 16 folders", id="many"),
    ],
)
def test_refusals(words, message, capsys):
    assert cli.main([*words.split(), "--", "true"]) == 125
    assert message in capsys.readouterr().err


@pytest.mark.skipif(os.geteuid() == 0, reason="root may enter any folder")
@pytest.mark.parametrize("mode", [0o600, 0o300])
def test_folder_that_is_closed_to_us(mode, capsys):
    Path("a").chmod(mode)
    assert cli.main(["run", "--share", "a", "--", "true"]) == 125
    Path("a").chmod(0o700)
    assert "cannot share a: Permission denied" in capsys.readouterr().err


def test_one_folder_by_several_paths_is_shared_once():
    found = shares.checked(Share(Path(path)) for path in ["a/src", "a/src/.", "b/../a/src", "."])
    assert [share.guest_path for share in found] == ["/root/src", f"/root/{Path.cwd().name}"]
