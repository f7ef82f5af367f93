"""The long runs of `make soak`, each beside the quick slice that `make test` takes of it."""

import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from abel import cli, qemu
from abel.debian import packages
from abel.guest import disks
from abel.guest.e2fs import complaints_of_fsck

pytestmark = pytest.mark.abel

STRESSORS = {
    "files": "access chdir chmod chown copy-file dentry dir dirdeep dirmany dup fallocate fcntl "
    "filename flock fpunch fstat getdent hdd link lockf lockofd mknod open rename seek sendfile "
    "symlink utime xattr",
    "memory": "brk fault madvise malloc memfd mincore mlock mmap mmapaddr mmapfixed mmapmany "
    "mprotect mremap msync munmap shm shm-sysv tlb-shootdown vm vm-rw",
    "processes": "daemon exec exit-group fork kill pidfd pthread session spawn vfork wait zombie",
    "signals": "alarm itimer sigabrt sigchld sigfd sigfpe signal signest sigpending sigio sigq "
    "sigrt sigsegv sigsuspend sigtrap timer timerfd",
    "ipc": "epoll eventfd fifo futex msg pipe poll pty sem sem-sysv sock sockpair splice tee udp",
    "facilities": "aiol inotify io-uring lease ptrace",
}
ALL_STRESSORS = " ".join(STRESSORS.values()).split()
# These run only for a few operations each.
BRIEF_STRESSORS = {
    "files": "chattr chroot close dev dev-shm file-ioctl fsize full handle io locka "
    "null ramfs revio seal urandom zero",
    "memory": "bigheap membarrier mmaphuge numa pagemove rmap stack stackmmap vm-segv vm-splice",
    "processes": "affinity cap context dynlib enosys env get getrandom ioprio kcmp klog loadavg "
    "nanosleep nice personality prctl procfs race-sched resched rlimit schedpolicy set "
    "switch sysinfo vdso yield",
    "signals": "bad-altstack clock fp-error hrtimers priv-instr sigpipe",
    "ipc": "mq netdev ring-pipe sockabuse sockfd sockmany",
    "facilities": "seccomp userfaultfd",
}
SMALLER = {
    "chdir": "--chdir-dirs 64",
    "fallocate": "--fallocate-bytes 1M",
    "pty": "--pty-max 8",
    "mmap": "--mmap-bytes 1M",
    "vm": "--vm-bytes 1M",
    "mremap": "--mremap-bytes 1M",
}
REFUSE_ROOT = {"exec", "spawn"}
ONE_OF_EACH = ["rename", "mremap", "fork", "sigq", "pipe"]


def at_length(*values):
    return pytest.param(*values, marks=pytest.mark.exhaustive, id=f"long-{values[0]}")


def fuzz(capsys, *options):
    status = cli.main(["fuzz", "--keep-going", *options])
    output, errors = capsys.readouterr()
    print(output, errors)
    assert status == 0
    return output


@pytest.mark.parametrize(("calls", "least_coverage"), [(10_000, 0.6), at_length(2_000_000, 0.85)])
def test_random_programs_break_nothing(capsys, calls, least_coverage):
    output = fuzz(capsys, "--sanitized", "--coverage", f"--calls={calls}")
    for folders in (
        "vm",
        "fs",
        "kernel/(?:task|process|fork|sched|futex|signal|exec)",
        "kernel/(?:ipc|net/socket|net/unix|splice)",
    ):
        rows = re.findall(rf"(?m)^{folders} +(\d+) of +(\d+)", output)
        reached, lines = (sum(map(int, column)) for column in zip(*rows, strict=True))
        assert reached / lines >= least_coverage, folders


@pytest.mark.parametrize("calls", [3000, at_length(200_000)])
def test_failed_allocations_change_nothing(capsys, calls):
    output = fuzz(capsys, "--inject", f"--calls={calls}")
    assert int(re.search(r"(\d+) allocations failed", output)[1]) > calls / 20


@pytest.mark.parametrize("calls", [3000, at_length(200_000)])
def test_late_and_failed_loads_break_nothing(capsys, calls):
    subjects = "--subjects=files,contents,memory,failed_exec,mounts"
    fuzz(capsys, "--sanitized", "--slowfs", subjects, f"--calls={calls}")


@pytest.mark.parametrize("calls", [1500, at_length(300_000)])
def test_random_programs_break_no_disk(capsys, calls):
    subjects = "--subjects=files,contents,memory,failed_exec,acls,watching,rings,tracing"
    fuzz(capsys, "--sanitized", "--ext4", subjects, f"--calls={calls}")


@pytest.mark.linux
@pytest.mark.parametrize("calls", [2000, at_length(500_000)])
def test_random_programs_do_what_they_do_on_linux(capsys, calls):
    fuzz(capsys, "--compare", f"--calls={calls}")


@pytest.mark.linux
@pytest.mark.parametrize("calls", [at_length(20_000)])
def test_random_programs_do_what_they_do_on_linux_on_ext4(capsys, calls):
    fuzz(capsys, "--compare", "--ext4", f"--calls={calls}")


# Cores that take turns switch at each injected delay, so their calls overlap on any host.
@pytest.mark.parametrize(
    ("histories", "parallel"), [(300, False), at_length(20_000, False), at_length(20_001, True)]
)
def test_concurrent_calls_are_atomic(histories, parallel):
    cpus = min(max(qemu.host_cores(), 2), 4) if parallel else 3
    machine = qemu.Machine(cpus=cpus, sanitized=True, parallel=parallel, timeout=3600)
    output = qemu.run(machine, ["racecheck", f"--histories={histories}"]).check().stdout.decode()
    print(output)
    overlapping = re.findall(r"histories explained, (\d+) with calls that", output)
    assert len(overlapping) == 9
    assert min(map(int, overlapping)) > 0


@pytest.fixture(scope="module")
def stress_ng():
    return packages.files_for(["stress-ng"])


@pytest.mark.parametrize("family", ["one of each", *map(at_length, STRESSORS)])
def test_stressors_verify(stress_ng, family):
    names = STRESSORS[family].split() if family in STRESSORS else ONE_OF_EACH
    script = f"for name in {' '.join(names)}; do stress-ng --$name 2 -t 1 --verify 2>&1; done"
    machine = qemu.Machine(cpus=2, memory_mib=2048, sanitized=True, timeout=1800)
    output = qemu.run(machine, ["su", "-", "user", "-c", script], stress_ng).check().stdout
    assert not re.search(rb"skipp|fail", output), output.decode()
    assert output.count(b" successful run") == len(names)


@pytest.mark.exhaustive
@pytest.mark.parametrize("family", STRESSORS)
def test_each_stressor_finishes_some_operations(stress_ng, family):
    names = f"{STRESSORS[family]} {BRIEF_STRESSORS[family]}".split()
    script = "\n".join(
        f"su - {'user' if name in REFUSE_ROOT else 'root'} -c 'cd /tmp; stress-ng --{name} 1"
        f" --{name}-ops 2 {SMALLER.get(name, '')} --timeout 30 --verify --metrics-brief' 2>&1 || :"
        for name in names
    )
    machine = qemu.Machine(memory_mib=1024, timeout=1800)
    output = qemu.run(machine, ["sh", "-c", script], stress_ng).check().stdout.decode()
    print(output)
    assert not re.search(r"stress-ng: (fail|error)", output)
    assert output.count(" successful run") == len(names)
    assert set(re.findall(r"\] (\S+) +[1-9]\d*(?: +\d+\.\d+){5}\n", output)) == set(names)


@pytest.mark.parametrize(("cpus", "seconds"), [(2, 0), at_length(4, 1800), at_length(80, 600)])
def test_mixed_load(stress_ng, tmp_path, cpus, seconds):
    machine = qemu.Machine(
        cpus=cpus, memory_mib=4096, sanitized=seconds > 0 and cpus <= 4, timeout=seconds + 1800
    )
    names = random.Random(cpus).sample(ALL_STRESSORS, len(ALL_STRESSORS))
    files = {**stress_ng, "mixed.sh": Path(__file__).with_name("mixed.sh").read_bytes()}
    script = f"leakcheck mixed.sh {seconds} {' '.join(names)}"
    if seconds:
        disks.create(tmp_path / "disk", 2 << 30)
        disk = disks.Disk(tmp_path / "disk", mount_options=None, reaches_host_disk=False)
        machine = replace(machine, disks=[disk], kernel_options=["ip=mirror"])
        # A first round makes what the disk and the network keep for good.
        script = f"mixed.sh 0 {names[0]} >/dev/null; rm -r stress; {script}"
    result = qemu.run(machine, ["sh", "-ec", script], files).check()
    print(result.stdout.decode())
    assert result.stdout.count(b" rounds") == (5 if seconds else 3)
    assert not seconds or complaints_of_fsck(tmp_path / "disk") is None


@pytest.mark.parametrize("boots", [4, at_length(200)])
def test_boots_in_a_row(boots):
    chance = random.Random(boots)
    for _ in range(boots):
        cpus = chance.choice([chance.randint(1, 4), chance.randint(1, 16), chance.randint(1, 80)])
        machine = qemu.Machine(cpus=cpus, memory_mib=chance.choice([256, 1024, 5000]))
        script = "taskset -c $(($(nproc) - 1)) nproc; nproc"
        assert qemu.run(machine, ["sh", "-c", script]).check().stdout == b"1\n%d\n" % cpus
