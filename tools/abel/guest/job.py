"""Adds a command for init, and the files that it needs, to the initramfs."""

import os
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from abel.base import cpio, trees
from abel.base.errors import AbelError
from abel.base.paths import built

JOB_FILE = "/etc/job"
COLLECTOR_FILE = "/etc/collector"
INPUT_FILE = "/etc/job-input"
ENVIRONMENT_FILE = "/etc/job-environment"
WORKING_DIRECTORY = PurePosixPath("/root")

# By guest path, which may be relative to the working directory: a file or tree of the host, the
# contents of an executable file, or an entry as it stands.
Files = Mapping[str, Path | bytes | cpio.Entry]


def guest_path(name: str) -> str:
    return "/" + os.path.normpath(WORKING_DIRECTORY / name).lstrip("/")


def place_for(host_path: Path) -> str:
    """In the working directory, under its base name."""
    return guest_path(Path(os.path.normpath(host_path.absolute())).name)


def command_file(command: Sequence[str]) -> cpio.Entry:
    return cpio.file(b"".join(os.fsencode(word) + b"\0" for word in command))


def environment(variables: Mapping[str, str]) -> Files:
    """What to add to a job's files, or a shell's, to give it these besides the usual ones."""
    words = [f"{name}={value}" for name, value in variables.items()]
    return {ENVIRONMENT_FILE: command_file(words)} if words else {}


def input_file(data: bytes) -> dict[str, cpio.Entry]:
    """What to add to a job's files to make this its standard input."""
    return {INPUT_FILE: cpio.file(data)} if data else {}


def initramfs_with(command: Sequence[str], files: Files, size_limit: int) -> bytes:
    """The built initramfs plus `files`. With an empty `command`, init starts a shell."""
    base = built("initramfs.cpio").read_bytes()
    present = cpio.listing(base)
    entries: dict[str, cpio.Entry] = {}
    for name, source in files.items():
        path = guest_path(name)
        if isinstance(source, Path):
            room = size_limit - len(base) - sum(len(entry.data) for entry in entries.values())
            entries |= _host_tree(source, path, room)
        else:
            entries[path] = cpio.file(source, 0o755) if isinstance(source, bytes) else source
    if len(base) + sum(len(entry.data) for entry in entries.values()) > size_limit:
        raise AbelError("the files are too large for the guest; give it more --memory")
    parents = {str(parent) for path in entries for parent in PurePosixPath(path).parents}
    entries |= dict.fromkeys(parents - {"/", *present, *entries}, cpio.directory())
    if command:
        entries[JOB_FILE] = command_file(command)
    return cpio.archive(entries, base)


def _host_tree(source: Path, destination: str, room: int) -> dict[str, cpio.Entry]:
    found = {}
    try:
        for path, status in trees.walk(source):
            found[str(PurePosixPath(destination, path.relative_to(source)))] = path, status
            if (room := room - status.st_size) < 0:
                raise AbelError(
                    f"cannot copy {source}: too large for the guest; give it more --memory"
                )
        return {name: _entry(path, status) for name, (path, status) in found.items()}
    except OSError as error:
        raise AbelError(f"cannot copy {error.filename or source}: {error.strerror}") from error


def archived_time(status: os.stat_result) -> int:
    """The time of modification that a copy has in the guest."""
    return min(max(status.st_mtime_ns // 10**9, 0), 0xFFFF_FFFF)


def _entry(path: Path, status: os.stat_result) -> cpio.Entry:
    match stat.S_IFMT(status.st_mode):
        case stat.S_IFREG:
            data = path.read_bytes()
        case stat.S_IFLNK:
            data = os.readlink(bytes(path))  # noqa: PTH115 (a Path would tidy it)
        case stat.S_IFDIR:
            data = b""
        case _:
            raise AbelError(f"cannot copy {path}: not a file, a directory or a symbolic link")
    return cpio.Entry(status.st_mode, data, archived_time(status))
