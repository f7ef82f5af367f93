"""Walks the host's directories, however deep they are."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path


def real_path(path: Path) -> Path:
    """Like Path.resolve, which raises RuntimeError at a loop of symbolic links."""
    return Path(os.path.realpath(path))


def walk(top: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """`top` and all below it. A symbolic link is followed only if it is `top` itself."""
    pending = [(top, top.stat())]
    while pending:
        path, status = pending.pop()
        yield path, status
        if stat.S_ISDIR(status.st_mode):
            pending += [(child, child.lstat()) for child in path.iterdir()]
