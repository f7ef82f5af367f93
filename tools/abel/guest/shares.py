"""Folders of the host that the guest sees live, by 9P. Init mounts them; see user/init/shares.c."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from abel.base import cpio, trees
from abel.base.errors import AbelError
from abel.guest import job, libraries

LIST_FILE = "/etc/shares"
LINUX_MODULES = ("9p", "9pnet_virtio")
MOST_SHARES = 16  # each takes a slot on the PCI bus

_OPTIONS = "trans=virtio,version=9p2000.L"
# Linux then caches only what is mapped. Otherwise it cuts an edited file short while it is open.
_LINUX_OPTIONS = "cache=mmap,directio,msize=512000"
# The guest is root, and git distrusts a checkout that belongs to anyone else.
_GIT_SETTINGS = {"/etc/gitconfig": cpio.file(b"[safe]\n\tdirectory = *\n")}


@dataclass(frozen=True)
class Share:
    folder: Path  # as the user gave it
    read_only: bool = False

    @property
    def guest_path(self) -> str:
        return job.place_for(self.folder)


def checked(shares: Iterable[Share]) -> list[Share]:
    """Without repeats. Raises AbelError if QEMU could not serve one, or if two clash."""
    places: dict[str, Share] = {}
    for share in shares:
        _check_folder(share.folder)
        other = places.setdefault(share.guest_path, share)
        if trees.real_path(other.folder) != trees.real_path(share.folder):
            raise AbelError(
                f"cannot share both {other.folder} and {share.folder}: they have the same name"
            )
        if other.read_only != share.read_only:
            raise AbelError(f"cannot share {share.folder} both writable and read-only")
    if len(places) > MOST_SHARES:
        raise AbelError(f"cannot share more than {MOST_SHARES} folders: share one that holds them")
    return list(places.values())


def _check_folder(folder: Path) -> None:
    try:
        if not stat.S_ISDIR(folder.stat().st_mode):
            raise AbelError(f"cannot share {folder}: it is not a folder; --copy takes a file")
        os.close(os.open(f"{folder}/.", os.O_RDONLY))  # which needs the right to enter it too
    except OSError as error:
        raise AbelError(f"cannot share {folder}: {error.strerror}") from error
    if Path("/") in (trees.real_path(folder), Path(os.path.normpath(folder.absolute()))):
        raise AbelError("cannot share the whole root: name a folder in it")


def _tagged(shares: Sequence[Share]) -> Iterator[tuple[str, Share]]:
    return ((f"share{index}", share) for index, share in enumerate(shares))


def qemu_options(shares: Sequence[Share]) -> Iterator[str]:
    """QEMU serves the files with its user's rights, and follows no link in the folder."""
    for tag, share in _tagged(shares):
        path = str(trees.real_path(share.folder)).replace(",", ",,")
        # Without the remapping, files of two devices in the folder could have one inode number.
        settings = f"local,id={tag},security_model=none,multidevs=remap,path={path}"
        yield from ("-fsdev", settings + ",readonly=on" * share.read_only)
        yield from ("-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}")


def added_to(files: job.Files, shares: Sequence[Share], *, for_linux: bool) -> job.Files:
    """The files, and what init needs to mount the shares."""
    if not shares:
        return files
    words = []
    for tag, share in _tagged(shares):
        for name in files:
            if PurePosixPath(job.guest_path(name)).is_relative_to(share.guest_path):
                raise AbelError(
                    f"cannot share {share.folder}: it would hide the copy {job.guest_path(name)}"
                )
        options = [_OPTIONS, *["ro"] * share.read_only, *[_LINUX_OPTIONS] * for_linux]
        words += [tag, share.guest_path, ",".join(options)]
    mount_points = {share.guest_path: cpio.directory() for share in shares}
    return {**_GIT_SETTINGS, **files, **mount_points, LIST_FILE: job.command_file(words)}


def libraries_for(command: Sequence[str], shares: Sequence[Share]) -> job.Files:
    """Those of the shared programs that the command names. A folder may be too large to search."""
    words = {part for word in command for part in [word, *re.split(r"[\s;&|()<>'\"]+", word)]}
    programs = []
    for share in shares:
        for word in filter(None, words):
            path = PurePosixPath(job.guest_path(word))
            for top in (share.guest_path, job.guest_path(str(share.folder))):
                if path.is_relative_to(top):
                    programs.append(share.folder / path.relative_to(top))
            if word.startswith("./"):  # after a cd
                programs.append(share.folder / word)
    return libraries.needed_by(sorted(set(programs)))
