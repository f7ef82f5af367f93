"""Looks at an ext4 image from the host, with e2fsprogs."""

import re
import subprocess
from pathlib import Path

from abel.guest import disks

# Progress, totals, the advice that a tree of extents could be packed more tightly, and a guest's
# clock that is a moment ahead.
_ROUTINE = re.compile(
    r"|e2fsck .*|Pass \d.*|.* files \(.*\), \d+/\d+ blocks|.* Optimize\? no"
    r"|Superblock last \w+ time is in the future\.|\t\(by less than a day.*"
)


def run(name: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [disks.program(name), *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )


def complaints_of_fsck(image: Path) -> str | None:
    """It changes nothing. Its status would pass over wrong counts, and an unreplayed journal."""
    result = run("e2fsck", "-fn", image)
    is_clean = all(map(_ROUTINE.fullmatch, result.stdout.splitlines()))
    return None if is_clean and result.returncode == 0 else result.stdout
