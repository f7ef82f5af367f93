"""ext4 on Abel. e2fsck, Linux and the memory file system are the oracles."""

import hashlib
import os
import random
import shutil
from pathlib import Path

import pytest

from abel import qemu
from abel.guest import disks
from abel.guest.disks import Disk
from abel.guest.e2fs import complaints_of_fsck

from .disk_tools import REMOUNT, debugfs

pytestmark = pytest.mark.abel
exhaustive = pytest.mark.exhaustive

LIST = """list() (
  cd $1
  find . ! -type d -exec stat -c '%N %f %h %s %u:%g %t,%T' {} + | sort
  find . -type d -exec stat -c '%n %f %h' {} + | sort
  find . -type f -exec md5sum {} + | sort
  find . -exec xattr show {} + | sort
)
"""
FAMILIES = """busy_text data descriptors directories exec file_errors kept_paths link_counts \
  loading locks mapped_files mappings mremap names partial_transfers paths permissions rename \
  residency sparse_files spawn splice storage stress_files timestamps"""
UPSTREAM = ("-O", "orphan_file,metadata_csum_seed")


@pytest.fixture(scope="module")
def churn(compile_for_guest):
    return {"/bin/churn": compile_for_guest(Path(__file__).with_name("churn.c"))}


@pytest.mark.parametrize(
    ("options", "steps", "settings"),
    [
        (("-b", 1024), 500, {"sanitized": True}),
        (("-b", 4096, *UPSTREAM), 1000, {"bus": "virtio"}),
        *(
            pytest.param(options, 10_000, {"cpus": 4, "timeout": 900}, marks=exhaustive)
            for options in [
                ("-b", 1024),
                ("-b", 2048, "-I", 128),
                ("-b", 4096, "-O", "^metadata_csum,^64bit,^flex_bg,^huge_file,^uninit_bg"),
                ("-b", 1024, "-O", "sparse_super2", "-E", "nodiscard", "-g", 512),
            ]
        ),
    ],
    ids=str,
)
def test_random_calls_match_the_memory_file_system(
    options, steps, settings, make_image, on_disk, churn
):
    script = f"""{LIST}
      for seed in 1 2 3; do
        mkdir $seed /tmp/$seed; churn $seed /tmp/$seed $seed {steps} & jobs="$jobs $!"
      done
      for job in $jobs; do wait $job; done
      {REMOUNT}
      for seed in 1 2 3; do
        list $seed >/found; list /tmp/$seed | diff - /found; wc -l </found
      done"""
    output = on_disk(make_image(500, *options), script, churn, **settings)
    assert all(int(count) > 20 for count in output.split())


LINUX_WRITES = f"""{LIST}
  mkdir big moved moved/inner empty
  (cd big; seq 2500 | sed s/^/a-rather-long-name-/ | xargs touch)
  (cd moved/inner; seq 300 | sed s/^/another-long-name-/ | xargs touch)
  seq 100000 >text; ln text big/second; chown 70000:80000 text
  ln -s short link; ln -s {"long/" * 30} long
  mknod null c 1 3; mknod wide b 300 70000; mkfifo fifo
  for at in $(seq 0 3 600); do
    echo $at | dd of=sparse bs=1024 seek=$at conv=notrunc status=none
  done
  seq 5000 >open; exec 3<open; rm open
  mkdir gone; (cd gone; seq 200 | xargs touch); sync; rm -r gone
  seq 9000 >reused; sync; list .; echo CUT"""


@pytest.mark.linux
@pytest.mark.parametrize(
    "options", [UPSTREAM, pytest.param(("-b", 4096), marks=exhaustive)], ids=str
)
def test_each_kernel_recovers_and_changes_what_the_other_wrote(
    options, make_image, on_disk, until_power_cut
):
    image = make_image(32, "-N", 5000, *options)
    written = until_power_cut(image, LINUX_WRITES, "linux")
    assert "needs_recovery" in debugfs(image, "features")
    changed = until_power_cut(
        image,
        f"""{LIST} list .; echo AND
          rm big/*-7* text; mv big/*-9?? empty; mv moved/inner big; truncate -s 100000 sparse
          seq 400 >big/new; mknod wider c 400 90000; ln -s {"far/" * 40} big/far
          seq 999 >open; exec 3<open; sync; rm open; sync; list .; echo CUT""",
    )
    before, after = changed.split("AND\n")
    assert before + "CUT\n" == written
    assert on_disk(image, f"{LIST} list .", kernel="linux") + "CUT\n" == after


def test_times_and_extended_attributes_last(make_image, on_disk):
    image = make_image(4)
    wide = "v" * 300
    debugfs(
        image,
        *(
            f"{verb} {name} {rest}"
            for name in ("kept", "gone")
            for verb, rest in [
                ("write /dev/null", ""),
                ("ea_set", "user.a b"),
                ("ea_set", f"user.wide {wide}"),
            ]
        ),
    )
    script = f"""rm gone; echo more >>kept; touch -d '2100-01-02 03:04:05' kept
      mkdir folder; touch -d '1960-01-02 03:04:05' folder; {REMOUNT} stat -c %y kept folder"""
    assert [line[:19] for line in on_disk(image, script).splitlines()] == [
        "2100-01-02 03:04:05",
        "1960-01-02 03:04:05",
    ]
    assert wide in debugfs(image, "ea_get kept user.wide")


def test_a_full_disk_refuses_the_write_and_loses_nothing(make_image, on_disk):
    script = f"""seq 30000 >first; sync; free=$(stat -fc %f .)
      for round in $(seq 40); do
        taskset -c $((round % 2)) head -c 100000 /dev/zero >>filler 2>/errors || true
        taskset -c $((round / 2 % 2)) sync filler
      done
      ! taskset -c 1 cat /dev/zero 2>&1 >>filler; size=$(stat -c %s filler)
      ! mkdir folder 2>&1
      echo over | dd of=first conv=notrunc,fsync status=none; mv first renamed
      {REMOUNT} test $(stat -c %s filler) = $size -a $size -gt $((free * 4000))
      head -n1 renamed; rm filler; head -c $((size - 20000)) /dev/zero >again; rm again
      ! seq 100 | xargs touch 2>/errors; head -n1 /errors; rm 1; touch last"""
    lines = on_disk(make_image(4, "-N", 64), script).splitlines()
    assert lines.pop(2) == "over"
    assert len(lines) == 3
    assert all(line.endswith("No space left on device") for line in lines)


def test_a_file_may_be_larger_than_memory(make_image, on_disk):
    data = random.Random(1).randbytes(1 << 20)
    script = "for _ in $(seq 80); do cat /data; done >large; cp large copy; md5sum <copy"
    output = on_disk(make_image(200, "-b", 4096), script, {"/data": data}, memory_mib=48)
    assert output.split()[0] == hashlib.md5(data * 80).hexdigest()


def test_a_file_may_have_a_deep_tree_of_extents(make_image, on_disk):
    script = f"""head -c 4096 /dev/zero | tr '\\0' x >/dense
      for _ in $(seq 10); do head -c 4096 /dense; head -c 4096 /dev/zero; done >/ten
      for _ in $(seq 100); do cat /ten; done >/wanted
      for at in $(seq 1998 -2 0); do
        dd if=/dense of=sparse bs=4096 seek=$at conv=notrunc status=none
      done
      truncate -s $(stat -c %s /wanted) sparse; {REMOUNT} cmp sparse /wanted
      truncate -s 3000000 sparse; cmp -n 3000000 sparse /wanted"""
    image = make_image(16)
    on_disk(image, script)
    assert " 2/ 2 " in debugfs(image, "extents sparse")


def test_fsync_reports_a_failed_write(make_image):
    image = make_image(4)
    debugfs(image, f"write {__file__} victim")
    block = int(debugfs(image, "bmap victim 0").split()[-1])
    rule = {"event": "write_aio", "iotype": "write", "sector": 2 * block}
    faulty = [{"driver": "blkdebug", "inject-error": [rule]}, {"driver": "raw"}]
    script = """cd /mnt; echo new | dd of=victim conv=notrunc,fsync status=none
      echo fine >other; sync other && cat other"""
    machine = qemu.Machine(disks=[Disk(image, filters=faulty)])
    printed = bytearray()
    with pytest.raises(qemu.GuestError, match="not all that was written has reached the disk"):
        qemu.run(machine, ["sh", "-c", f"exec 2>&1; {script}"], on_stdout=printed.extend)
    assert printed.endswith(b"Input/output error\nfine\n")
    assert complaints_of_fsck(image) is None


def test_a_feature_is_refused_by_name(make_image):
    features = ["inline_data", "^extent,^64bit", "quota", "^has_journal"]
    attached = [Disk(make_image(8, "-O", feature), "virtio", None) for feature in features]
    before = [disk.image.read_bytes() for disk in attached]
    script = """for disk in /dev/vd?; do
        mount -t ext4 $disk /mnt && grep -o 'ext4 r.' /proc/mounts && umount /mnt
      done"""
    result = qemu.run(qemu.Machine(disks=attached), ["sh", "-c", script]).check()
    assert result.stdout == b"ext4 ro\n" * 2
    assert result.stderr.count(b"Invalid argument") == 2
    for named in ["feature inline_data", "feature extent", "feature quota", "no journal"]:
        assert named in result.console
    assert [disk.image.read_bytes() for disk in attached] == before


def test_a_remount_to_read_only_leaves_the_disk_clean(make_image, until_power_cut):
    image = make_image(4)
    script = """echo a >a; mount -o remount,ro /mnt; mount -o remount,rw /mnt
      echo b >b; mount -o remount,ro /mnt; touch c 2>&1 || echo CUT"""
    assert "Read-only" in until_power_cut(image, script)
    assert complaints_of_fsck(image) is None
    assert debugfs(image, "cat b").endswith("b\n")


def test_a_truncation_of_several_commits_is_finished_after_a_crash(
    make_image, on_disk, until_power_cut, tmp_path
):
    (tmp_path / "seed").mkdir()
    (tmp_path / "seed/sieve").write_bytes((b"x" * 1024 + bytes(1024)) * 5000)
    image = make_image(16, "-b", 1024, "-d", tmp_path / "seed")
    until_power_cut(image, "mount -o remount,commit=1000 /mnt; truncate -s 5 sieve; echo CUT")
    assert on_disk(image, "cat sieve; stat -c ' %b' sieve") == "xxxxx 8\n"


def test_immutable_files_stay_so(make_image, on_disk):
    image = make_image(4)
    debugfs(
        image,
        "write /dev/null fixed",
        "sif fixed flags 0x80010",
        "write /dev/null log",
        "sif log flags 0x80020",
    )
    script = """for name in fixed log; do
        for command in ': >' rm 'chmod 0' 'truncate -s 9'; do
          sh -c "$command $name" 2>&1 || true
        done
      done; echo more >>log"""
    assert on_disk(image, script).count("Operation not permitted") == 8
    assert "Flags: 0x80020" in debugfs(image, "stat log")


@pytest.mark.parametrize("rounds", [1, pytest.param(60, marks=exhaustive)])
def test_a_damaged_disk_gives_errors(rounds, make_image, tmp_path):
    """The images have no checksums, which would hide the damage from all other checks."""
    tree = tmp_path / "tree"
    for number in range(40):
        folder = tree / f"folder{number % 4}"
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / f"file{number}").open("wb") as file:
            for piece in range(number % 8):
                os.pwrite(file.fileno(), b"x" * 100, piece * 8192)
        (folder / f"link{number}").symlink_to("t" * (1 + 3 * number))
    image = make_image(2, "-O", "^metadata_csum,^resize_inode,^uninit_bg", "-N", 128, "-d", tree)
    sound = image.read_bytes()
    places = [at for at in range(1024, len(sound)) if sound[at] not in b"\0\xffxt"]
    script = """for disk in /dev/vd?; do
        mount -t ext4 $disk /mnt || continue
        find /mnt -type f | xargs head -c 100000 >/dev/null; cp -r /etc /mnt/folder0; sync
        mv /mnt/folder1 /mnt/folder2; truncate -s 5000 /mnt/*/file*
        rm -rf /mnt/folder[03]; umount /mnt || exit
      done 2>&1; true"""
    dice = random.Random(1)
    for _ in range(rounds):
        attached = [Disk(tmp_path / f"damaged{n}", "virtio", None) for n in range(disks.MOST_DISKS)]
        for disk in attached:
            damaged = bytearray(sound)
            for at in dice.sample(places, dice.choice([1, 3, 10])):
                damaged[at + dice.randrange(2)] = dice.choice([0, 1, 2, 255, dice.randrange(256)])
            disk.image.write_bytes(damaged)
        result = qemu.run(
            qemu.Machine(disks=attached, sanitized=True), ["sh", "-c", script]
        ).check()
        assert all(disk.image.read_bytes()[:1024] == sound[:1024] for disk in attached)
    assert "is damaged" in result.console


def test_a_disk_can_be_the_root(make_image, tmp_path):
    root = tmp_path / "root"
    for folder in ("bin", "sbin", "etc", "dev", "proc", "sys"):
        (root / folder).mkdir(parents=True)
    shutil.copy("/bin/busybox", root / "bin")
    for name in ("sbin/init", "bin/sh"):
        (root / name).symlink_to("/bin/busybox")
    (root / "etc/inittab").write_text("::respawn:-/bin/sh\n::shutdown:/bin/busybox umount -ar\n")
    image = make_image(16, "-d", root)
    with qemu.boot(qemu.with_root_on_disk(qemu.Machine(disks=[Disk(image)]))) as guest:
        guest.expect("# ")
        guest.send("grep ' / ' /proc/mounts >/mounts; poweroff\n")
        assert guest.wait() == 0
    assert complaints_of_fsck(image) is None
    assert "/dev/nvme0n1 / ext4 rw" in debugfs(image, "cat mounts")


@pytest.mark.exhaustive
def test_the_tests_of_files_and_races_pass(make_image, on_disk):
    script = f"chmod 1777 .; guesttest {FAMILIES} >&2; racecheck --histories=200"
    output = on_disk(make_image(4096), script, timeout=1800)
    assert output.count("histories explained") == 9
