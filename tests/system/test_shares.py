"""Folders of the host, seen live in the guest."""

import hashlib
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from abel import cli, qemu
from abel.debian import packages
from abel.guest.shares import Share

BOTH_KERNELS = pytest.mark.parametrize(
    "kernel",
    [
        pytest.param("abel", marks=pytest.mark.abel),
        pytest.param("linux", marks=[pytest.mark.linux, pytest.mark.exhaustive]),
    ],
)
LONG_AGO = 10**9


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture(scope="module")
def helper(compile_for_guest):
    return {"helper": compile_for_guest(Path(__file__).with_name("shared_file.c"))}


def run_in(folder, script, kernel="abel", files=None, on_stdout=None, **settings):
    machine = qemu.Machine(kernel, shares=[Share(folder)], **{"timeout": 300, **settings})
    return qemu.run(machine, ["sh", "-ec", f"cd work\n{script}"], files, on_stdout).check()


@BOTH_KERNELS
def test_the_host_gets_what_the_guest_did(kernel, folder, helper):
    data = random.Random(1).randbytes(700_001)
    (folder / "data").write_bytes(data)
    (folder / "doomed").touch()
    script = """
        mkdir -p a/b; cp data a/b/copy; mv a moved; rm doomed; echo one >log; echo two >>log
        ln log hard; ln -s moved/b/copy soft; cmp soft data; chmod 640 log
        touch -d @1000000000 log; truncate -s 5 data; cp /bin/busybox echo; ./echo ran
        stat -c '%h %s %a %Y' hard; ls; helper mapped
    """
    output = run_in(folder, script, kernel, helper).stdout.decode().split()
    assert output == f"ran 2 8 640 {LONG_AGO} data echo hard log moved soft".split()
    assert (folder / "soft").read_bytes() == data and (folder / "data").read_bytes() == data[:5]
    assert (folder / "hard").samefile(folder / "log")
    assert (folder / "log").read_text() == "one\ntwo\n"
    assert (folder / "log").stat().st_mtime == LONG_AGO
    assert (folder / "mapped").read_bytes() == b"ab".ljust(8192, b"\0") + b"c"


@BOTH_KERNELS
def test_the_next_open_sees_what_the_host_did(kernel, folder):
    for name in ("edited", "replaced", "removed", "retyped", "old/inner", "log"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("old\n")
    (folder / "link").symlink_to("removed")
    before = (folder / "edited").stat()

    def edit(_):
        if (folder / "go").exists():
            return
        (folder / "edited").write_text("new\n")  # with the same size, and the same time
        os.utime(folder / "edited", ns=(before.st_atime_ns, before.st_mtime_ns))
        (folder / "temporary").write_text("another\n")
        (folder / "temporary").replace(folder / "replaced")
        for name in ("removed", "retyped", "link"):
            (folder / name).unlink()
        (folder / "retyped").mkdir()
        (folder / "link").symlink_to("created")
        (folder / "created").write_text("created\n")
        (folder / "old").rename(folder / "new")
        with (folder / "log").open("a") as log:
            log.write("host\n")
        (folder / "go").touch()

    script = """
        cat edited replaced removed retyped link old/inner >/dev/null; ! test -e created
        exec 3<replaced 4>>log; echo ready; until test -e go; do usleep 10000; done
        cat edited replaced link new/inner - <&3; test -d retyped; echo guest >&4; ls
        if cat removed || cat old/inner; then exit 1; fi
    """
    output = run_in(folder, script, kernel, on_stdout=edit).stdout.decode().split()
    assert " ".join(output[:6]) == "ready new another created old old"
    assert " ".join(output[6:]) == "created edited go link log new replaced retyped"
    # Linux appends at the size that it last saw.
    assert (folder / "log").read_text() == "old\nhost\nguest\n" or kernel == "linux"


@BOTH_KERNELS
def test_names_limits_and_read_only(kernel, tmp_path, monkeypatch, capfd):
    """Neither links nor ".." lead out, and a guest that mounts again still cannot write."""
    monkeypatch.chdir(tmp_path)
    odd, kept = Path("in/a b,readonly=on,é"), Path("kept")
    odd.mkdir(parents=True)
    kept.mkdir()
    Path("in/secret").write_text("secret\n")
    (odd / "absolute").symlink_to(tmp_path / "in/secret")
    (odd / "relative").symlink_to("../secret")
    (kept / "file").write_text("kept\n")
    shutil.copy("/usr/bin/cat", kept)  # which needs libraries
    script = """
        kept/cat kept/file; cd "$0"; echo made >made; pwd -P
        cat absolute relative ../secret; echo guest >relative
        echo lost >/root/kept/file; mount -o remount,rw /root/kept; rm -f /root/kept/file
    """
    options = ["--share", str(odd), "--share-ro", str(kept), *["--linux"] * (kernel == "linux")]
    assert cli.main(["run", *options, "--", "sh", "-c", script, str(odd)]) == 1
    output, errors = capfd.readouterr()
    assert output == f"kept\n/root/{odd.name}\n"
    assert errors.count("No such file") == 3 and errors.count("Read-only file system") == 2
    assert (odd / "made").read_text() == "made\n" and (kept / "file").read_text() == "kept\n"
    assert Path("in/secret").read_text() == "secret\n"


@pytest.mark.abel
def test_a_removed_file_and_its_successor_stay_apart(folder, helper):
    run_in(folder, "helper replaced", files=helper)
    assert (folder / "replaced").read_text() == "new text"
    assert (folder / "replaced").stat().st_mode & 0o777 == 0o644


@pytest.mark.abel
@pytest.mark.parametrize("cache", ["writethrough", "writeback"])
def test_files_larger_than_memory_on_many_cores(cache, folder):
    data = random.Random(2).randbytes(20 << 20)
    (folder / "data").write_bytes(data)
    script = f"""
        mount -o remount,cache={cache} .
        for n in 1 2 3; do dd if=data of=copy$n bs=300001 2>/dev/null & done; wait
        cmp -s copy1 /dev/null || dd if=copy2 of=again bs=1M 2>/dev/null
    """
    run_in(folder, script, cpus=3, memory_mib=48)
    digests = {hashlib.sha256(path.read_bytes()).digest() for path in folder.iterdir()}
    assert digests == {hashlib.sha256(data).digest()} and len(list(folder.iterdir())) == 5


@pytest.mark.abel
def test_a_failed_write_reaches_the_program(folder, tmp_path, monkeypatch):
    limited = tmp_path / "qemu"
    limited.write_text(f'#!/bin/sh\ntrap "" XFSZ; ulimit -f 2048; exec {qemu.program()} "$@"\n')
    limited.chmod(0o755)
    monkeypatch.setenv("ABEL_QEMU", str(limited))
    script = """
        ! dd if=/dev/zero of=now bs=1M count=2; stat -c %s now; mount -o remount,cache=writeback .
        ! dd if=/dev/zero of=later bs=1M count=2 conv=fsync; : >later
    """
    result = run_in(folder, script)
    assert result.stdout == b"1048576\n" and result.stderr.count(b"File too large") == 2

    script = "mount -o remount,cache=writeback .; head -c 2000000 /dev/zero >lost"
    with pytest.raises(qemu.GuestError, match="has reached the host: File too large"):
        run_in(folder, script)


MAKEFILE = """\
program: $(patsubst %.c,%.o,$(wildcard *.c))
\tgcc -o $@ $(sort $^)
%.o: %.c common.h
\tgcc -c $<
"""


@pytest.mark.exhaustive
def test_make_and_git_give_the_hosts_results(kernel, folder):
    def on_host(script):
        return subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)

    (folder / "Makefile").write_text(MAKEFILE)
    (folder / "common.h").write_text("#include <stdio.h>\n")
    (folder / "main.c").write_text('#include "common.h"\nint f3(void); int main() { return f3(); }')
    for n in range(6):
        (folder / f"f{n}.c").write_text(f'#include "common.h"\nint f{n}() {{ return {n}; }}')
    on_host("git init; git add .; git -c user.name=A -c user.email=a@b commit -m First")
    on_host("echo >>f1.c; rm f2.c; git mv f4.c g4.c; chmod +x f5.c")

    script = "make -s -j4; make -q; ./program || echo $?; git status --short"
    files = packages.ready_to_use(["make", "gcc", "git"])
    result = run_in(folder, script, kernel, files, cpus=2, memory_mib=2048, timeout=900)
    objects = {path: path.read_bytes() for path in folder.glob("*.o")}
    on_host("make -q; rm *.o program")
    assert (result.stdout, result.stderr) == (on_host(script).stdout, b"")
    assert len(objects) == 6 and all(path.read_bytes() == data for path, data in objects.items())


FAMILIES = """
    busy_text data descriptors directories exec file_errors kept_paths link_counts loading locks
    mapped_files names partial_transfers paths permissions rename spawn splice stress_files
    timestamps
""".split()  # noqa: SIM905
# These need FIFOs, O_TMPFILE, RENAME_EXCHANGE, or times that the guest keeps. The last two make
# trees that are hundreds deep, in which each of QEMU's steps starts again from the top.
LEFT_OUT = """
    directories.entries_give_type_and_inode names.mknod paths.at_calls
    link_counts.temporary_file_is_linkable_once names.nameless_file
    kept_paths.through_renames rename.exchange
    timestamps.new_file_is_dated_now timestamps.reading
    directories.deeper_than_any_path directories.way_up_from_a_removed_tree
""".split()  # noqa: SIM905


@pytest.mark.abel
@pytest.mark.parametrize(
    ("cache", "families"),
    [
        ("writethrough", ["mapped_files", "rename"]),
        pytest.param("writethrough", FAMILIES, marks=pytest.mark.exhaustive),
        pytest.param("writeback", FAMILIES, marks=pytest.mark.exhaustive),
    ],
)
def test_the_guests_own_tests(cache, families, folder):
    skips = " ".join(f"--skip {name}" for name in LEFT_OUT)
    script = f"""
        mount -o remount,cache={cache} .; mount --bind . /tmp; cd /tmp
        guesttest --timeout 600 {skips} {" ".join(families)}
    """
    output = run_in(folder, script, cpus=2, timeout=3600).stdout.decode()
    assert set(re.findall(r"(?m)^(\w+)\.\w+ \.\.\. ok$", output)) == set(families)
