"""`--output`: puts the guest's files among the host's, and loses nothing that the host has.

The destinations are noted before the run. Afterwards, what the guest left as it was copied in is
not written, and what would undo a change on the host, or pass through a link, is set aside.
"""

import hashlib
import os
import stat
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from abel.base import trees
from abel.base.errors import AbelError, warn
from abel.guest import collector, job

_NANOSECONDS = 10**9


@dataclass(frozen=True)
class _Noted:
    status: os.stat_result
    was_copied: bool
    digest: bytes | None  # of a regular file that was copied


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _by_name(requests: Sequence[str]) -> dict[str, PurePosixPath]:
    paths: dict[str, PurePosixPath] = {}
    for request in requests:
        path = PurePosixPath(job.guest_path(request))
        if not path.name:
            raise AbelError("cannot bring back the whole root: name a file or directory in it")
        if (other := paths.setdefault(path.name, path)) != path:
            raise AbelError(f"cannot bring back both {other} and {path}: they have the same name")
    return paths


class Outputs:
    def __init__(self, requests: Sequence[str], directory: Path, copied: Sequence[Path]) -> None:
        """Make this before the host's `copied` paths are read for the guest."""
        self._wanted = _by_name(requests)
        if self._wanted and not os.access(directory, os.W_OK | os.X_OK):
            raise AbelError(f"cannot bring anything back: {directory.absolute()} is not writable")
        self._directory = directory
        self._before: dict[PurePosixPath, _Noted] = {}
        self._links: dict[PurePosixPath, str] = {}
        self._new_directories: list[tuple[Path, int]] = []
        self._aside: Path | None = None
        sources = [trees.real_path(path) for path in copied]
        for name in self._wanted:
            self._note(name, sources)

    def _note(self, name: str, sources: Sequence[Path]) -> None:
        def was_copied(real: Path) -> bool:
            return any(map(real.is_relative_to, sources))

        top = self._directory / name
        real_top = trees.real_path(top)
        if top.is_symlink() and not (top.exists() and was_copied(real_top)):
            self._before[PurePosixPath(name)] = _Noted(top.lstat(), False, None)
        elif top.exists():
            for path, status in trees.walk(real_top):
                key = PurePosixPath(name, path.relative_to(real_top))
                is_source = was_copied(path) and stat.S_ISREG(status.st_mode)
                digest = _digest(path.read_bytes()) if is_source else None
                self._before[key] = _Noted(status, was_copied(path), digest)
                if stat.S_ISLNK(status.st_mode):
                    self._links[key] = os.readlink(path)  # noqa: PTH115 (a Path would tidy it)

    def request(self) -> job.Files:
        """What to add to a job's files so that its result holds the outputs."""
        return collector.request(self._wanted.values(), self._links) if self._wanted else {}

    def save(self, answer: bytes) -> None:
        """Saves all that it can before it raises."""
        if not self._wanted:
            return
        failures = dict.fromkeys(self._wanted, "no such file or directory")
        problems = []
        for file in collector.parse(answer):
            top, *rest = file.name.parts or [""]
            if top not in self._wanted or ".." in rest:
                raise AbelError(f"the guest sent {file.name}, which was not asked for")
            try:
                failure = self._save_file(file)
            except OSError as error:
                failure = ""
                problems.append(f"cannot write {self._directory / file.name}: {error.strerror}")
            if not rest:
                failures[top] = failure
            elif failure:
                warn(f"left out {file.name}: {failure}")
        for path, modified_ns in self._new_directories:
            os.utime(path, ns=(modified_ns, modified_ns))
        problems += [
            f"cannot bring back {self._wanted[name]}: {failure}"
            for name, failure in failures.items()
            if failure
        ]
        if self._aside:
            problems.append(f"the guest's version of what was kept is in {self._aside}")
        if problems:
            raise AbelError("; ".join(problems))

    def _save_file(self, file: collector.File) -> str:
        """Says why, if the guest could not supply the file."""
        if file.error:
            return os.strerror(file.error).lower()
        if stat.S_ISLNK(file.mode) or self._is_as_copied(file) or self._is_here(file):
            return ""
        if not stat.S_ISREG(file.mode) and not stat.S_ISDIR(file.mode):
            return "not a file or a directory"
        root = self._directory
        if obstacle := self._obstacle(file):
            warn(f"kept the host's {obstacle}")
            root = self._aside = self._aside or Path(tempfile.mkdtemp("", "abel-output-", root))
        for parent in reversed(file.name.parents):
            (root / parent).mkdir(exist_ok=True)
        if stat.S_ISREG(file.mode):
            _replace(root / file.name, file)
        elif not (root / file.name).exists():
            (root / file.name).mkdir()
            self._new_directories.append((root / file.name, file.modified_ns))
        return ""

    def _is_as_copied(self, file: collector.File) -> bool:
        before = self._before.get(file.name)
        if not before or not before.was_copied:
            return False
        if stat.S_ISDIR(file.mode):
            return stat.S_ISDIR(before.status.st_mode)
        sent = before.status.st_mode, job.archived_time(before.status) * _NANOSECONDS, before.digest
        return sent == (file.mode, file.modified_ns, _digest(file.data))

    def _is_here(self, file: collector.File) -> bool:
        """As a file in a shared folder is."""
        path = self._directory / file.name
        if not path.is_file():
            return False
        status = path.lstat()
        is_alike = (status.st_mode, status.st_mtime_ns) == (file.mode, file.modified_ns)
        return is_alike and path.read_bytes() == file.data

    def _obstacle(self, file: collector.File) -> str | None:
        """What on the host keeps the file from its place."""
        *directories, _ = file.name.parts + ("",) * stat.S_ISDIR(file.mode)
        path = self._directory
        for part in directories:
            path /= part
            if path.is_symlink():
                return f"{path}, which is a symbolic link"
            if path.exists() and not path.is_dir():
                return f"{path}, which is not a directory"
        if stat.S_ISDIR(file.mode):
            return None
        path = self._directory / file.name
        before = self._before.get(file.name)
        now = path.lstat() if os.path.lexists(path) else None
        if now and stat.S_ISLNK(now.st_mode) and before and stat.S_ISREG(before.status.st_mode):
            return f"{path}, which is a symbolic link"
        if now and not stat.S_ISREG(now.st_mode) and not stat.S_ISLNK(now.st_mode):
            return f"{path}, which is not a file"
        if now and (not before or _version(now) != _version(before.status)):
            return f"{path}, which changed during the run"
        return None


def _replace(path: Path, file: collector.File) -> None:
    """By renaming, so that the data goes through no link and the file is never half written."""
    is_same_mode = os.path.lexists(path) and path.lstat().st_mode == file.mode
    descriptor, partial = tempfile.mkstemp(prefix=".abel-", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(file.data)
            os.fchmod(descriptor, file.mode & 0o777 if is_same_mode else file.mode & 0o755 | 0o600)
        os.utime(partial, ns=(file.modified_ns, file.modified_ns))
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)
