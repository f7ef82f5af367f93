"""What a user sees when something goes wrong: in a program, in the initramfs or in the kernel."""

import random
import re
from pathlib import Path

import pytest

from abel import qemu
from abel.base import cpio
from abel.base.paths import built

KILLED = 128 + 9


@pytest.fixture(scope="module")
def misbehave(compile_for_guest):
    program = compile_for_guest(Path(__file__).with_name("misbehave.c"))
    return {program.name: program}


def run_script(machine, script, files=None):
    return qemu.run(machine, ["sh", "-c", script], files).check()


def test_bad_pointers_and_bad_executables(kernel, misbehave):
    program = misbehave["misbehave"].read_bytes()
    bad_programs = {
        "empty": b"",
        "text": b"no interpreter is named here\n",
        "cut-short": program[:40],
        "for-arm": program[:18] + b"\xb7\x00" + program[20:],
        "no-segments": program[:56] + b"\x00\x00" + program[58:],
    }
    script = (
        f"misbehave pointers; for name in {' '.join(bad_programs)}; do misbehave exec $name; done"
    )
    result = run_script(qemu.Machine(kernel), script, misbehave | bad_programs)
    lines = result.stdout.decode().splitlines()
    assert lines == ["Bad address"] * 12 + ["Exec format error"] * len(bad_programs)


@pytest.mark.slow_on_linux
def test_shell_and_files_survive_memory_hogs(kernel, misbehave):
    script = """
        seq 100000 >precious; md5sum precious >sum
        misbehave hog; echo $?
        misbehave hog & first=$!; misbehave hog; echo $?; wait $first; echo $?
        misbehave hog; echo $?
        md5sum -c sum
        head -c 50000000 /dev/zero >large && stat -c %s large
    """
    result = run_script(qemu.Machine(kernel, cpus=2, memory_mib=192), script, misbehave)
    *statuses, checked, size = result.stdout.decode().splitlines()
    refused = 12  # ENOMEM
    assert len(statuses) == 4
    assert set(map(int, statuses)) <= {refused, KILLED}
    assert (checked, size) == ("precious: OK", "50000000")


@pytest.mark.abel  # Linux's ramfs has no limit, so there the shell is killed
def test_shell_survives_a_file_that_fills_memory():
    script = """
        seq 100000 >precious; md5sum precious >sum
        dd if=/dev/zero of=filler bs=1M || echo refused
        : >filler
        md5sum -c sum
    """
    result = run_script(qemu.Machine(cpus=2, memory_mib=128), script)
    assert result.stdout == b"refused\nprecious: OK\n"


DAMAGE = {
    "cut in a header": lambda archive: archive[:50],
    "cut in a file": lambda archive: archive[: len(archive) // 2],
    "bad magic number": lambda archive: b"07070X" + archive[6:],
    "size not hexadecimal": lambda archive: archive[:54] + b"nonsense" + archive[62:],
    "size past the end": lambda archive: archive[:54] + b"FFFFFFFF" + archive[62:],
    "name past the end": lambda archive: archive[:94] + b"FFFFFFFF" + archive[102:],
    "noise": lambda archive: random.Random(1).randbytes(4096),
}


@pytest.mark.abel
@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_initramfs_is_named(damage):
    archive = DAMAGE[damage](built("initramfs.cpio").read_bytes())
    with qemu.boot(qemu.Machine(timeout=30), archive) as guest:
        assert guest.wait() != 0
    assert "initramfs" in guest.console


@pytest.mark.abel
def test_missing_init_is_named():
    with qemu.boot(qemu.Machine(timeout=30), cpio.archive({"/etc": cpio.directory()})) as guest:
        assert guest.wait() != 0
    assert "/init" in guest.console


@pytest.mark.abel
def test_any_archive_with_a_script_for_init_boots():
    script = b"#!/busybox sh\n/busybox ls -d /dev/null /proc/1 /sys\n/busybox poweroff -f\n"
    busybox = cpio.file(Path("/bin/busybox").read_bytes(), 0o755)
    archive = cpio.archive({"/init": cpio.file(script, 0o755), "/busybox": busybox})
    with qemu.boot(qemu.Machine(timeout=30), archive) as guest:
        assert guest.wait() == 0
    assert re.search(r"(?s)/dev/null.*/proc/1.*/sys", guest.console)
    assert "No such file" not in guest.console


@pytest.mark.abel
def test_panic_prints_a_backtrace_and_fails():
    with qemu.boot(qemu.Machine(cpus=2, timeout=30)) as guest:
        guest.expect("# ")
        guest.send("echo c >/proc/sysrq-trigger\r")
        assert guest.wait() != 0
    backtrace = guest.console.partition("panic: ")[2]
    assert re.search(r"sys_write|syscall_entry", backtrace), guest.console


def test_panic_is_reported_as_one(kernel):
    with pytest.raises(qemu.GuestError, match=r"(?s)the kernel panicked.*panic"):
        run_script(qemu.Machine(kernel), "echo c >/proc/sysrq-trigger")


@pytest.mark.abel
def test_unknown_call_is_logged_once(misbehave):
    result = run_script(qemu.Machine(quiet=False), "misbehave call; misbehave call", misbehave)
    assert result.stdout == b"Function not implemented\n" * 4
    assert result.console.count("unimplemented system call kexec_load") == 1


@pytest.mark.linux
@pytest.mark.parametrize("bad_boots", [1, qemu.BOOT_TRIES])
def test_linux_that_trips_over_its_own_patch_boots_again(tmp_path, monkeypatch, bad_boots):
    flaky = tmp_path / "qemu"
    flaky.write_text(f"""#!/bin/sh
        echo >>"$0.boots"
        [ "$(wc -l <"$0.boots")" -gt {bad_boots} ] && exec "{qemu.program()}" "$@"
        echo "Kernel panic - not syncing: Fatal exception in interrupt"
    """)
    flaky.chmod(0o755)
    monkeypatch.setenv("ABEL_QEMU", str(flaky))
    if bad_boots < qemu.BOOT_TRIES:
        assert run_script(qemu.Machine("linux"), "echo up").stdout == b"up\n"
    else:
        with pytest.raises(qemu.GuestError, match="the kernel panicked"):
            run_script(qemu.Machine("linux"), "echo up")
