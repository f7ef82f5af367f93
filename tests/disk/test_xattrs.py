"""Extended attributes on ext4. Linux and e2fsck are the oracles."""

import random
import re

import pytest

from abel import qemu

from .disk_tools import REMOUNT, debugfs

pytestmark = pytest.mark.abel

WIDE = "v" * 300  # more than an inode has room for
SHOW = "xattr show * | sort"


def random_changes(count, block_size):
    dice = random.Random(1)
    for number in range(count):
        path = dice.choice(["file", "folder", "link", "fifo"])
        name = dice.choice(["trusted.a", "trusted.longer", "security.é", "user.b"])
        size = dice.choice([0, 3, dice.randrange(80), dice.randrange(block_size)])
        change = f"set {path} {name} '{'x' * size}'" if number % 4 else f"remove {path} {name}"
        yield f"xattr {change} 2>&1 || echo in {number}"
        yield dice.choice(["sync", REMOUNT, *[""] * 10])


@pytest.mark.linux
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("block_size", "options"),
    [(1024, ()), (4096, ("-I", 512)), (1024, ("-I", 128, "-O", "^metadata_csum"))],
    ids=str,
)
def test_both_kernels_have_room_for_the_same(block_size, options, make_image, on_disk):
    changes = "\n".join(random_changes(120, block_size))
    script = f"touch file; mkdir folder; ln -s file link; mkfifo fifo\n{changes}\n{SHOW}"
    images = [make_image(8, "-b", block_size, *options) for _ in qemu.KERNELS]
    ours, theirs = (
        on_disk(image, ". /script", {"/script": script.encode()}, kernel=kernel)
        for image, kernel in zip(images, qemu.KERNELS, strict=True)
    )
    assert ours == theirs
    assert "No space" in ours
    for image, kernel in zip(reversed(images), qemu.KERNELS, strict=True):
        shown = on_disk(image, SHOW, kernel=kernel)
        assert shown.count("\n") > 4
        assert ours.endswith(shown)


@pytest.mark.linux
def test_a_shared_block_is_copied_before_it_changes(make_image, on_disk):
    image = make_image(4)
    script = f"for name in a b c d e; do touch $name; xattr set $name user.w {WIDE}; done"
    on_disk(image, script, kernel="linux")
    on_disk(
        image, f"xattr set a user.w {WIDE}2; xattr remove b user.w; rm c; xattr set d user.s small"
    )
    listed = debugfs(image, *(f"stat {name}" for name in "abde"))
    a, b, d, e = re.findall(r"File ACL: (\d+)", listed)
    assert b == "0" != d == e != a
    assert "small" in debugfs(image, "ea_list d")
    assert on_disk(image, f"rm d; {SHOW}") == f"a user.w={WIDE}2\ne user.w={WIDE}\n"


def test_kinds_that_abel_lacks_stay_as_they_are(make_image, on_disk):
    image = make_image(4)
    debugfs(image, "write /dev/null file", f"ea_set file system.wide {WIDE}")
    before = set(debugfs(image, "ea_list file").splitlines())
    assert len(before) == 3
    script = f"xattr set file user.a b; xattr set file user.w {WIDE}; xattr show file"
    assert on_disk(image, script) == f"file user.a=b\nfile user.w={WIDE}\n"
    assert before < set(debugfs(image, "ea_list file").splitlines())


def test_a_full_disk_refuses_only_a_new_block(make_image, on_disk):
    script = f"""touch a b; xattr set a user.w {WIDE}; sync
      ! cat /dev/zero 2>/dev/null >filler; sync
      for n in $(seq 20); do touch $n && xattr set $n user.w {WIDE} || break; done 2>/errors
      ! xattr set b user.w {WIDE} 2>&1; xattr set b user.s small; xattr set a user.w {WIDE}2
      {REMOUNT} xattr show a b"""
    assert on_disk(make_image(4), script).splitlines() == [
        "xattr: b: No space left on device",
        f"a user.w={WIDE}2",
        "b user.s=small",
    ]
