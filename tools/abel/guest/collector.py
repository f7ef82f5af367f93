"""Asks the guest for files, and reads its answer. user/collect/main.c defines the format."""

import gzip
import io
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from abel.base import cpio
from abel.base.errors import AbelError
from abel.guest import job

LINKS_DIRECTORY = "/etc/host-links"


@dataclass(frozen=True)
class File:
    name: PurePosixPath  # from the last component of the path that was asked for
    mode: int
    modified_ns: int
    data: bytes
    error: int


def request(paths: Iterable[PurePosixPath], links: Mapping[PurePosixPath, str]) -> job.Files:
    """What to add to a job's files. The guest does not follow the `links` that the host has too."""
    script = '/bin/collect "$@" | /bin/busybox gzip'
    command = ["/bin/busybox", "sh", "-c", script, "sh", LINKS_DIRECTORY, *map(str, paths)]
    return {
        job.COLLECTOR_FILE: job.command_file(command),
        **{f"{LINKS_DIRECTORY}/{name}": cpio.symlink(target) for name, target in links.items()},
    }


def parse(answer: bytes) -> list[File]:
    """Each directory comes before its contents."""
    try:
        return list(_files(gzip.decompress(answer)))
    except (gzip.BadGzipFile, zlib.error, EOFError, ValueError) as error:
        raise AbelError(f"the guest's files arrived damaged: {error}") from error


def _files(data: bytes) -> Iterator[File]:
    stream = io.BytesIO(data)
    while (start := stream.tell()) < len(data):
        name = stream.read(data.index(0, start) + 1 - start)[:-1]
        mode, modified_ns = map(int, stream.readline().split())
        pieces = []
        while (size := int(stream.readline())) > 0:
            pieces.append(stream.read(size))
        yield File(PurePosixPath(os.fsdecode(name)), mode, modified_ns, b"".join(pieces), -size)
