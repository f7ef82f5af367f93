"""Images that the guest sees as NVMe or virtio disks. Init mounts one; see user/init/disk.c."""

import fcntl
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase
from typing import Literal

from abel.base import cpio
from abel.base.errors import AbelError
from abel.guest import job

Bus = Literal["nvme", "virtio"]
BUSES: tuple[Bus, ...] = ("nvme", "virtio")
# QEMU's NVMe ignores forced unit access, so the host's power cut could lose a guest's last commit.
SAFEST_BUS: Bus = "virtio"
MOUNT_POINT = "/mnt"
REQUEST_FILE = "/etc/disk"
MOST_DISKS = 8
SMALLEST = 2 << 20  # below this, mke2fs leaves out the journal

_MAGIC_OFFSET, _MAGIC = 0x438, b"\x53\xef"
Node = Mapping[str, object]  # of QEMU's block layer


@dataclass(frozen=True)
class Disk:
    image: Path
    bus: Bus = "nvme"
    mount_options: str | None = ""  # None leaves it unmounted
    # From the image up to the device, such as blklogwrites. Each lacks the key for its child.
    filters: Sequence[Node] = ()
    sector_size: int = 512
    reaches_host_disk: bool = True  # otherwise a flush is answered without waiting for the host


def program(name: str) -> str:
    """One of those in /sbin, which a user's PATH often lacks."""
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"]))
    if not found:
        raise AbelError(f"{name} is not installed: run scripts/setup.sh --test")
    return found


def create(image: Path, size: int, options: Sequence[str] = ()) -> None:
    """Makes a sparse ext4 image. `options` are for mke2fs. It never replaces a file."""
    if size < SMALLEST:
        raise AbelError(f"a disk needs at least {SMALLEST >> 20}M, for its journal")
    command = [program("mke2fs"), "-q", "-t", "ext4", *options, "--", str(image)]
    try:
        made = image.open("xb")
    except OSError as error:
        raise AbelError(f"cannot create {image}: {error.strerror}") from error
    try:
        with made:
            made.truncate(size)
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if result.returncode != 0:
            raise AbelError(f"mke2fs failed: {result.stderr.strip()}")
    except BaseException:
        image.unlink()
        raise


@contextmanager
def scratch(
    is_wanted: bool = True, reaches_host_disk: bool = True, bus: Bus = "nvme"
) -> Iterator[Sequence[Disk]]:
    """An empty disk for a measurement, with a group for each of 80 cores."""
    with tempfile.TemporaryDirectory() as folder:
        image = Path(folder, "disk")
        if is_wanted:
            # Or Linux would clear the tables in the background, during the measurement.
            create(image, 10 << 30, ["-E", "lazy_itable_init=0"])
        yield [Disk(image, bus, reaches_host_disk=reaches_host_disk)] * is_wanted


def checked(disks: Sequence[Disk]) -> Sequence[Disk]:
    """Raises AbelError if one could not be used."""
    if len(disks) > MOST_DISKS:
        raise AbelError(f"a guest has at most {MOST_DISKS} disks")
    for index, disk in enumerate(disks):
        _check_image(disk)
        if any(disk.image.samefile(other.image) for other in disks[:index]):
            raise AbelError(f"cannot use {disk.image} twice")
    return disks


def _check_image(disk: Disk) -> None:
    # QEMU takes locks of the same kind, and so refuses an image that a run opens after this test.
    try:
        if disk.image.exists() and not disk.image.is_file():
            raise AbelError(f"cannot use {disk.image} as a disk: it is not a regular file")
        with disk.image.open("r+b") as image:
            fcntl.lockf(image, fcntl.LOCK_EX | fcntl.LOCK_NB)
            magic = os.pread(image.fileno(), len(_MAGIC), _MAGIC_OFFSET)
    except BlockingIOError as error:
        raise AbelError(f"cannot use {disk.image}: another run has it open") from error
    except OSError as error:
        raise AbelError(f"cannot use {disk.image} as a disk: {error.strerror}") from error
    if disk.mount_options is not None and magic != _MAGIC:
        raise AbelError(
            f"cannot mount {disk.image}: it does not start with an ext4 file system; "
            "`abel disk create` makes one, and --raw-disk attaches any image"
        )


def file_node(path: Path) -> Node:
    return {"driver": "file", "filename": str(path.absolute()), "locking": "on"}


def qemu_options(disks: Sequence[Disk], cpus: int) -> Iterator[str]:
    for index, disk in enumerate(disks):
        node: Node = {**file_node(disk.image), "cache": {"no-flush": not disk.reaches_host_disk}}
        for above in disk.filters:
            node = {**above, "image" if above["driver"] == "blkdebug" else "file": node}
        name = f"disk{index}"
        yield from ("-blockdev", json.dumps({**node, "node-name": name}))
        device = (
            f"nvme,serial={name},max_ioqpairs={cpus},msix_qsize={cpus + 1}"
            if disk.bus == "nvme"
            else f"virtio-blk-pci,num-queues={cpus},werror=report"
        )
        sizes = f"logical_block_size={disk.sector_size},physical_block_size={disk.sector_size}"
        yield from ("-device", f"{device},drive={name},{sizes}")


def guest_name(disks: Sequence[Disk], disk: Disk) -> str:
    index = [each for each in disks if each.bus == disk.bus].index(disk)
    return f"/dev/nvme{index}n1" if disk.bus == "nvme" else f"/dev/vd{ascii_lowercase[index]}"


def linux_modules(disks: Sequence[Disk]) -> Sequence[str]:
    if not disks:
        return []
    return ["ext4", *("nvme" if disk.bus == "nvme" else "virtio_blk" for disk in disks)]


def files_for(disks: Sequence[Disk]) -> job.Files:
    """What init needs to wait for each disk, and to mount those that are wanted."""
    if not disks:
        return {}
    words = []
    for disk in disks:
        place = "" if disk.mount_options is None else MOUNT_POINT
        words += [guest_name(disks, disk), place, disk.mount_options or ""]
    return {MOUNT_POINT: cpio.directory(), REQUEST_FILE: job.command_file(words)}
