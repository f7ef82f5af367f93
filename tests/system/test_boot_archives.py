"""Boot archives that are compressed."""

import bz2
import gzip
import hashlib
import lzma
import random
from pathlib import Path

import pytest

from abel import qemu
from abel.base import cpio

pytestmark = pytest.mark.abel

NOISE = random.Random(1).randbytes(100_003) * 13
SCRIPT = b"#!/busybox sh\n/busybox md5sum /link /plain\n/busybox poweroff -f\n"
DATA = cpio.archive({"/noise": cpio.file(NOISE), "/link": cpio.symlink("noise")})


def console_of(image):
    with qemu.boot(qemu.Machine(timeout=60), image) as guest:
        guest.wait()
    return guest.console


def test_plain_and_compressed_archives_may_follow_each_other():
    busybox = cpio.archive({"/busybox": cpio.file(Path("/bin/busybox").read_bytes(), 0o755)})
    init = cpio.archive({"/init": cpio.file(SCRIPT, 0o755)})
    plain = cpio.archive({"/plain": cpio.file(NOISE)})
    console = console_of(
        busybox
        + gzip.compress(DATA + bytes(512) + init, 1)
        + bytes(3)
        + plain
        + gzip.compress(init)
    )
    assert console.count(hashlib.md5(NOISE).hexdigest()) == 2, console


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda packed: packed[:-1000], "it ends too soon"),
        (lambda packed: packed[:-8] + bytes(4) + packed[-4:], "incorrect data check"),
    ],
    ids=["cut short", "wrong checksum"],
)
def test_damage_is_named(damage, complaint):
    assert f"the initramfs is damaged: {complaint}" in console_of(damage(gzip.compress(DATA, 1)))


@pytest.mark.parametrize(("name", "compress"), [("xz", lzma.compress), ("bzip2", bz2.compress)])
def test_other_formats_are_refused_by_name(name, compress):
    assert f"compressed with {name}," in console_of(compress(cpio.TRAILER))
