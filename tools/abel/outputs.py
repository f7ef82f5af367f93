"""Brings files back from the guest.

After the command, init runs a collector, which prints a compressed tar archive of each path.
"""

import gzip
import io
import shlex
import tarfile
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from abel import job
from abel.errors import AbelError


def _by_name(requests: Sequence[str]) -> dict[str, PurePosixPath]:
    paths: dict[str, PurePosixPath] = {}
    for request in requests:
        path = PurePosixPath(job.guest_path(request))
        if not path.name:
            raise AbelError("cannot bring back the whole root: name a file or directory in it")
        if (other := paths.setdefault(path.name, path)) != path:
            raise AbelError(f"cannot bring back both {other} and {path}: they have the same name")
    return paths


def collector(requests: Sequence[str]) -> job.Files:
    """What to add to a job's files so that its result holds these paths of the guest."""
    # With -h a symbolic link comes back as what it points to, so none can lead out on the host.
    script = "\n".join(
        shlex.join(["tar", "-chzf", "-", "-C", str(path.parent), f"./{name}"])
        for name, path in _by_name(requests).items()
    )
    command = ["/bin/busybox", "sh", "-c", f"PATH=/bin\n{script}"]
    return {job.COLLECTOR_FILE: job.command_file(command)} if requests else {}


def save(collected: bytes, requests: Sequence[str], directory: Path) -> None:
    """Writes what the collector printed into `directory`, over any files of the same names."""
    wanted = _by_name(requests)
    try:
        saved = _unpack(gzip.decompress(collected), wanted, directory) if collected else set()
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, KeyError) as error:
        raise AbelError(f"the guest's files arrived damaged: {error}") from error
    if missing := [str(path) for name, path in wanted.items() if name not in saved]:
        raise AbelError(f"cannot bring back {', '.join(missing)}: no such file or directory")


def _unpack(archives: bytes, names: Collection[str], directory: Path) -> set[str]:
    saved = set()
    with tarfile.open(fileobj=io.BytesIO(archives), mode="r:", ignore_zeros=True) as archive:
        for member in archive:
            parts = PurePosixPath(member.name).parts
            if not parts or parts[0] not in names or ".." in parts:
                raise AbelError(f"the guest sent {member.name}, which was not asked for")
            path = directory.joinpath(*parts)
            if member.isdir():
                path.mkdir(exist_ok=True)
            elif contents := archive.extractfile(member):
                path.write_bytes(contents.read())
                path.chmod(member.mode & 0o755 | 0o600)
            else:
                continue  # a device, socket or named pipe
            saved.add(parts[0])
    return saved
