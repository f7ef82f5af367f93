"""Runs workloads on a recorded disk, and checks each state in which a crash could leave it.

The disk has two partitions. One is the file system. The guest writes a mark to the other after each
fsync, so that the log has the promises in order with the writes.
"""

import random
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from abel import qemu
from abel.base.errors import AbelError
from abel.crash import promises, write_log
from abel.crash.workloads import FSYNCS, Workload
from abel.crash.write_log import Write
from abel.guest import disks, e2fs

MEBIBYTE = 1 << 20
_MARKS_START, _START = MEBIBYTE, 2 * MEBIBYTE
_OVER = -1  # the mark of a workload that is about to be removed


@dataclass(frozen=True)
class Setting:
    block_size: int = 1024
    bus: disks.Bus = "nvme"
    at_once: int = 1  # workloads that run side by side
    mount_options: str = "defaults"
    most_subsets: int = 8  # of each epoch

    @property
    def size(self) -> int:
        return 4096 * self.block_size


@dataclass(frozen=True)
class Crash:
    image: bytes  # the file system, before recovery
    finished: dict[int, int]  # the last step that has returned, of each workload that is under way


def partition(image: Path, sizes: Sequence[int]) -> None:
    """Makes an image with a GPT, whose partitions start at 1 MiB."""
    with image.open("wb") as file:
        file.truncate(sum(sizes) + 2 * MEBIBYTE)
    table = "label: gpt\n" + "".join(f"size={size // 1024}KiB\n" for size in sizes)
    subprocess.run([disks.program("sfdisk"), "-q", image], input=table, text=True, check=True)


def _script(workloads: Sequence[Workload], setting: Setting, device: str) -> str:
    lines = [
        "set -e",
        f'mark() {{ echo "$@" | dd of={device}1 conv=sync status=none; }}',
        f"mount -t ext4 -o {setting.mount_options} {device}2 /mnt",
    ]
    for number, (set_up, *steps) in enumerate(workloads):
        commands = [f"mkdir /mnt/{number}", f"cd /mnt/{number}", set_up.command, "sync"]
        commands.append(f"mark {number} 0")
        for index, step in enumerate(steps, 1):
            commands += [step.command, *[f"mark {number} {index}"] * (step.command in FSYNCS)]
        commands += ["sync", f"mark {number} {_OVER}", "cd /", f"rm -r /mnt/{number}"]
        lines.append(f'({"; ".join(commands)}) & jobs="$jobs $!"')
        if (number + 1) % setting.at_once == 0 or number + 1 == len(workloads):
            lines.append("for job in $jobs; do wait $job; done; jobs=")
    return "\n".join([*lines, "umount /mnt"])


def crashes(
    machine: qemu.Machine,
    workloads: Sequence[Workload],
    setting: Setting,
    folder: Path,
    dice: random.Random,
) -> Iterator[Crash]:
    image, log, blank = folder / "disk", folder / "log", folder / "blank"
    blank.unlink(missing_ok=True)
    disks.create(blank, setting.size, ["-b", str(setting.block_size)])
    durable = bytearray(blank.read_bytes())
    partition(image, [_START - _MARKS_START, setting.size])
    with image.open("r+b") as file:
        file.seek(_START)
        file.write(durable)
    log.write_bytes(b"")

    disk = disks.Disk(image, setting.bus, None, [write_log.recorder(log)])
    device = disks.guest_name([disk], disk) + "p" * (setting.bus == "nvme")
    script = _script(workloads, setting, device).encode()
    qemu.run(replace(machine, disks=[disk]), ["sh", "script"], {"script": script}).check()

    finished: dict[int, int] = {}
    for epoch in write_log.epochs(log, setting.bus):
        for mark in (write for write in epoch.at_risk if write.offset == _MARKS_START):
            number, step = map(int, mark.data.rstrip(b"\0").split())
            finished[number] = step
        writes = write_log.in_blocks(_of_file_system(epoch.at_risk), setting.block_size)
        under_way = {number: step for number, step in finished.items() if step != _OVER}
        for kept in write_log.subsets(writes, setting.most_subsets, dice):
            yield Crash(bytes(_written(bytearray(durable), kept)), under_way)
        _written(durable, _of_file_system(epoch.secured))
    if len(finished) != len(workloads) or durable != image.read_bytes()[_START:][: setting.size]:
        raise AbelError("QEMU's log of the writes is incomplete")


def _of_file_system(writes: Sequence[Write]) -> list[Write]:
    return [write for write in writes if write.offset >= _START]


def _written(image: bytearray, writes: Sequence[Write]) -> bytearray:
    for write in writes:
        image[write.offset - _START : write.offset - _START + len(write.data)] = write.data
    return image


def _xattrs_of(path: str, image: Path) -> frozenset[tuple[str, str]]:
    """debugfs leaves long values out of its list."""
    names = re.findall(
        r"(?m)^  (\S+) \(\d+\)", e2fs.run("debugfs", "-R", f"ea_list {path}", image).stdout
    )
    shown = "".join(
        e2fs.run("debugfs", "-R", f"ea_get {path} {name}", image).stdout for name in names
    )
    return frozenset(re.findall(r'(?m)^(\S+) \(\d+\) = "(.*)"$', shown))


def fault_in(crash: Crash, workloads: Sequence[Workload], folder: Path) -> str | None:
    """Recovers with e2fsck, from the journal and the list of orphans alone."""
    image, dump = folder / "recovered", folder / "dump"
    image.write_bytes(crash.image)
    replayed = e2fs.run("e2fsck", "-p", "-E", "journal_only", image)
    if replayed.returncode or "checksum" in replayed.stdout.lower():
        return f"the journal cannot be replayed: {replayed.stdout}"
    if complaints := e2fs.complaints_of_fsck(image):
        return f"e2fsck complains: {complaints}"

    for number, finished in crash.finished.items():
        shutil.rmtree(dump, ignore_errors=True)
        dump.mkdir()
        e2fs.run("debugfs", "-R", f'rdump /{number} "{dump}"', image)
        found = promises.found_in(dump / str(number))
        if any(step.command.startswith("xattr ") for step in workloads[number]):
            for name, each in found.items():
                found[name] = replace(each, xattrs=_xattrs_of(f"/{number}/{name}", image))
        if breach := promises.breach(workloads[number], finished, found):
            commands = "; ".join(step.command for step in workloads[number])
            return f"{breach}, after step {finished} of: {commands}"
    return None
