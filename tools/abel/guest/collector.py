"""Asks the guest for files, and reads its answer. user/collect/main.c defines the format."""

import io
import os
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
    command = ["/bin/collect", LINKS_DIRECTORY, *map(str, paths)]
    return {
        job.COLLECTOR_FILE: job.command_file(command),
        **{f"{LINKS_DIRECTORY}/{name}": cpio.symlink(target) for name, target in links.items()},
    }


def parse(answer: bytes) -> list[File]:
    """Each directory comes before its contents."""
    try:
        return list(_files(answer))
    except ValueError as error:
        raise AbelError(
            "the guest's files arrived cut short or damaged, so none is saved"
        ) from error


def _files(data: bytes) -> Iterator[File]:
    stream = io.BytesIO(data)
    while data[(start := stream.tell()) : start + 2] != b"\0":
        name = stream.read(data.index(0, start) + 1 - start)[:-1]
        mode, modified_ns = map(int, stream.readline().split())
        pieces = []
        while (size := int(stream.readline())) > 0:
            pieces.append(stream.read(size))
        yield File(PurePosixPath(os.fsdecode(name)), mode, modified_ns, b"".join(pieces), -size)
