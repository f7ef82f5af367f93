"""What comes back from the guest. A directory stands in for it, and `collect` runs on the host."""

import os
import subprocess
from pathlib import Path

import pytest

from abel.base import trees
from abel.base.errors import AbelError
from abel.base.paths import built
from abel.guest import collector, job
from abel.guest.outputs import Outputs


class Run:
    """One run of `abel run --output d`, which can be stopped in the middle."""

    def __init__(self, root):
        self.host, self.guest, self._links = (root / name for name in ("host", "guest", "links"))
        (self.host / "d").mkdir(parents=True)
        self.guest.mkdir()

    def start(self, *requests, copy=False):
        self._paths = [str(self.guest / request) for request in requests or ["d"]]
        self._outputs = Outputs(self._paths, self.host, [self.host / "d"] * copy)
        if copy:
            subprocess.run(["cp", "-aH", self.host / "d", self.guest], check=True)
            for path, status in trees.walk(self.guest):
                os.utime(path, (0, job.archived_time(status)), follow_symlinks=False)
        for name, entry in self._outputs.request().items():
            if name.startswith(collector.LINKS_DIRECTORY):
                link = self._links / Path(name).relative_to(collector.LINKS_DIRECTORY)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(os.fsdecode(entry.data))

    def finish(self):
        answer = subprocess.check_output([built("root/bin/collect"), self._links, *self._paths])
        self._outputs.save(answer)

    def finish_with_conflict(self):
        """Returns the directory that holds what was set aside."""
        with pytest.raises(AbelError, match="abel-output-"):
            self.finish()
        return next(self.host.glob("abel-output-*"))


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path)


def test_outputs_come_back_whatever_their_names_and_with_their_times(run):
    run.start("-$(odd)\n'name'", "d", "/proc/version")
    (run.guest / "-$(odd)\n'name'").write_bytes(bytes(200_000))
    (run.guest / "d/sub/empty").mkdir(parents=True)
    (run.guest / "d/sub/file").write_text("two")
    (run.guest / "d/soft").symlink_to("sub/file")
    for name in ("d/sub/file", "d/sub"):
        os.utime(run.guest / name, ns=(0, 1_234_567_890_123))
    run.finish()
    subprocess.run(["diff", "-r", "--exclude=version", run.guest, run.host], check=True)
    assert not (run.host / "d/soft").is_symlink()
    assert (run.host / "version").read_text() == Path("/proc/version").read_text()
    for name in ("d/sub/file", "d/sub"):
        assert (run.host / name).stat().st_mtime_ns == (run.guest / name).stat().st_mtime_ns


def test_each_side_keeps_its_own_changes(run):
    for name in ("host's", "guest's", "removed", "disguised"):
        (run.host / "d" / name).write_text("old")
    (run.host / "d/guest's").chmod(0o464)
    run.start(copy=True)
    (run.host / "d/host's").write_text("new")
    (run.host / "d/removed").unlink()
    before = (run.guest / "d/disguised").stat()
    (run.guest / "d/disguised").write_text("new")
    os.utime(run.guest / "d/disguised", ns=(0, before.st_mtime_ns))
    subprocess.run(["sed", "-i", "s/old/new/", run.guest / "d/guest's"], check=True)
    run.finish()
    found = {path.name: path.read_text() for path in (run.host / "d").iterdir()}
    assert found == dict.fromkeys(["host's", "guest's", "disguised"], "new")
    assert (run.host / "d/guest's").stat().st_mode & 0o777 == 0o464


@pytest.mark.parametrize("name", ["d/old", "d/new"])
def test_both_versions_survive_when_both_sides_write(run, name):
    (run.host / "d/old").touch()
    run.start(copy=True)
    (run.host / name).write_text("host")
    (run.guest / name).write_text("guest")
    aside = run.finish_with_conflict()
    assert ((run.host / name).read_text(), (aside / name).read_text()) == ("host", "guest")


def test_nothing_is_written_through_a_link(run, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "file").write_text("precious")
    (run.host / "d/directory").symlink_to(outside)
    (run.host / "d/soft").symlink_to(outside / "file")
    (run.host / "d/dangling").symlink_to(outside / "absent")
    (run.host / "d/hard").hardlink_to(outside / "file")
    run.start()
    (run.guest / "d/directory").mkdir(parents=True)
    for name in ("directory/file", "soft", "dangling", "hard"):
        (run.guest / "d" / name).write_text("guest")
    aside = run.finish_with_conflict()
    assert [path.read_text() for path in outside.iterdir()] == ["precious"]
    assert (aside / "d/directory/file").read_text() == "guest"
    assert {(run.host / "d" / name).read_text() for name in ("soft", "dangling", "hard")} == {
        "guest"
    }


def test_links_that_were_copied_in_stay_links(run, capsys):
    links = {"dangling": "/nowhere", "loop": "loop", "up": "..", "file": "/etc/passwd"}
    for name, target in links.items():
        (run.host / "d" / name).symlink_to(target)
    run.start(copy=True)
    run.finish()
    assert {path.name: str(path.readlink()) for path in (run.host / "d").iterdir()} == links
    assert not capsys.readouterr().err


def test_what_cannot_come_back_is_named_and_the_rest_is_saved(run, capsys):
    run.start("absent", "loop", "d", "/dev/null")
    (run.guest / "loop").symlink_to("loop")
    (run.guest / "d").mkdir()
    (run.guest / "d/itself").symlink_to(".")
    (run.guest / "d/file").touch()
    with pytest.raises(AbelError, match=r"absent: no such file.*loop: too many.*null: not a file"):
        run.finish()
    assert "left out d/itself: too many levels" in capsys.readouterr().err
    assert [path.name for path in (run.host / "d").iterdir()] == ["file"]


@pytest.mark.parametrize("name", ["", "other", "wanted/../../above", "{directory}/wanted"])
def test_guest_cannot_write_where_it_was_not_asked_to(tmp_path, name):
    (directory := tmp_path / "inner").mkdir()
    answer = f"{name.format(directory=directory)}\0{0o100644} 0\n0\n\0".encode()
    with pytest.raises(AbelError, match="not asked for"):
        Outputs(["wanted"], directory, []).save(answer)
    assert list(tmp_path.rglob("*")) == [directory]


def test_outputs_that_are_cut_short_anywhere_replace_nothing(tmp_path):
    (tmp_path / "a").write_text("old")
    outputs = Outputs(["a"], tmp_path, [])
    answer = f"a\0{0o100644} 1\n2\nn\0003\new!0\n\0".encode()
    for length in range(len(answer)):
        with pytest.raises(AbelError, match="cut short"):
            outputs.save(answer[:length])
    assert (tmp_path / "a").read_text() == "old"
    outputs.save(answer)
    assert (tmp_path / "a").read_text() == "n\0ew!"


def test_file_that_the_host_refuses_does_not_keep_the_rest_out(tmp_path):
    names = ["d/" + "n" * 300, "d/after"]
    answer = f"d\0{0o40755} 0\n0\n" + "".join(f"{name}\0{0o100644} 0\n0\n" for name in names)
    with pytest.raises(AbelError, match=r"cannot write .*n: File name too long"):
        Outputs(["d"], tmp_path, []).save(answer.encode() + b"\0")
    assert [path.name for path in (tmp_path / "d").iterdir()] == ["after"]


def test_file_that_came_through_a_shared_folder_is_left_alone(run):
    run.start()
    (run.guest / "d").mkdir()
    (run.guest / "d/file").write_text("new")
    (run.host / "d/file").hardlink_to(run.guest / "d/file")
    run.finish()
    assert (run.host / "d/file").samefile(run.guest / "d/file")
