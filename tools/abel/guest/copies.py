"""Decides what `--copy` puts where in the guest."""

import os
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from abel.base import cpio, trees
from abel.base.errors import AbelError
from abel.base.paths import built
from abel.guest import initramfs, job, libraries

MOUNT_POINTS = ["/dev", "/proc", "/sys"]


def files_for(host_paths: Sequence[Path], shared: Sequence[Path] = ()) -> job.Files:
    """Each path in the working directory, with its libraries and a link under its name as typed.

    The folders in `shared` get only the link.
    """
    copies: dict[str, Path] = {}
    for path in host_paths:
        destination = job.place_for(path)
        if trees.real_path(path) == Path("/"):
            raise AbelError("cannot copy the whole root: name a file or directory in it")
        other = copies.setdefault(destination, path)
        if trees.real_path(other) != trees.real_path(path):
            raise AbelError(f"cannot copy both {other} and {path}: they have the same name")
    try:
        needed = libraries.needed_by(
            [file for top in copies.values() for file, _ in trees.walk(top)]
        )
    except OSError as error:
        raise AbelError(f"cannot copy {error.filename}: {error.strerror}") from error
    placed = copies | {job.place_for(folder): folder for folder in shared}
    return {**needed, **copies, **_links(placed, needed)}


def _links(copies: Mapping[str, Path], needed: Mapping[str, Path]) -> dict[str, cpio.Entry]:
    """So that `--copy /tmp/a.sh -- sh /tmp/a.sh` works. A link never displaces anything."""
    present = cpio.listing(built("initramfs.cpio").read_bytes()) if copies else {}
    taken = [*MOUNT_POINTS, *copies, *needed]
    taken += [name for name, mode in present.items() if not stat.S_ISDIR(mode)]
    links = {}
    for destination, path in copies.items():
        link = _through_links(PurePosixPath(job.guest_path(str(path))))
        overlaps = any(
            link.is_relative_to(name) or PurePosixPath(name).is_relative_to(link) for name in taken
        )
        if not overlaps and str(link) not in present:
            links[str(link)] = cpio.symlink(destination)
            taken.append(str(link))
    return links


def _through_links(path: PurePosixPath) -> PurePosixPath:
    """/usr/bin/make is /bin/make in the guest."""
    if target := initramfs.LINKS.get(str(path.parent)):
        return PurePosixPath(os.path.normpath(path.parent.parent / target), path.name)
    return path
