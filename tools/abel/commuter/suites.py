"""The sets of tests: which pairs of which model, generated in parallel and cached."""

import hashlib
import json
import multiprocessing
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple, dataclass
from functools import cache
from itertools import combinations_with_replacement
from pathlib import Path

from abel import qemu
from abel.base import processes
from abel.base.paths import CACHE
from abel.commuter.model import Model
from abel.commuter.models.directories import Directories
from abel.commuter.models.extensions import Extensions
from abel.commuter.models.posix import Posix
from abel.commuter.models.ranges import Ranges
from abel.commuter.testgen.generator import Pair, Test, generate

_NAME_CALLS = {"open", "link", "unlink", "rename"}
_DESCRIPTOR_CALLS = {"open", "fstat", "lseek", "close", "pipe", "read", "write"}
_DATA_CALLS = {"fstat", "lseek", "close", "read", "write", "pread", "pwrite", "memread", "memwrite"}
_MEMORY_CALLS = {"mmap", "munmap", "mprotect", "memread", "memwrite"}

# An extension is paired with each extension, and with the calls that can reach the same objects.
_PARTNERS = {
    "ftruncate": _NAME_CALLS | _DATA_CALLS | {"stat"},
    "fstatx": _NAME_CALLS | _DATA_CALLS,
    "open_anyfd": _NAME_CALLS | _DESCRIPTOR_CALLS | {"stat"},
    "pipe_anyfd": _DESCRIPTOR_CALLS,
    "spawn": _DESCRIPTOR_CALLS | _MEMORY_CALLS,
    "munmap_async": _MEMORY_CALLS,
}


def _tests_an_extension(pair: Pair) -> bool:
    return pair[0] not in Posix.calls() or pair[0] in _PARTNERS.get(pair[1], ())


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    model: type[Model]
    includes: Callable[[Pair], bool] | None = None

    def pairs(self) -> list[Pair]:
        return list(filter(self.includes, combinations_with_replacement(self.model.calls(), 2)))


POSIX = Suite("posix", "The paper's 18 calls", Posix)
EXTENDED = (
    Suite("directories", "Nested directories", Directories),
    Suite("extensions", "Extensions", Extensions, _tests_an_extension),
)
RANGES = Suite("ranges", "Ranges of many pages", Ranges)
SUITES = {suite.name: suite for suite in (POSIX, *EXTENDED, RANGES)}


@dataclass(frozen=True)
class Cell:
    """The tests for one pair of calls."""

    suite: Suite
    pair: Pair
    tests: list[Test]
    undecided: list[str]  # paths that the solver could not finish, and so have no test


@cache
def _cache_directory() -> Path:
    """Named after all the code that has a say in the tests."""
    package = Path(__file__).parent
    patterns = ("analyzer.py", "model.py", "symbolic/*.py", "models/*.py", "testgen/*.py")
    sources = [source for pattern in patterns for source in sorted(package.glob(pattern))]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
    return CACHE / "commuter" / digest.hexdigest()[:16]


def _cell(suite: Suite, pair: Pair) -> Cell:
    path = _cache_directory() / f"{suite.name}-{'-'.join(pair)}.json"
    try:
        rows, undecided = json.loads(path.read_text())
    except (FileNotFoundError, ValueError):
        tests, undecided = generate(suite.model, pair)
        rows = [astuple(test)[1:] for test in tests]
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as partial:
            json.dump([rows, undecided], partial)
        Path(partial.name).replace(path)
    return Cell(suite, pair, [Test(pair, row[0], tuple(row[1])) for row in rows], undecided)


def cells(
    wanted: Sequence[tuple[Suite, Pair]], on_cell: Callable[[], object] = lambda: None
) -> list[Cell]:
    done = []
    workers = min(qemu.host_cores(), len(wanted))
    with ProcessPoolExecutor(
        workers, multiprocessing.get_context("fork"), processes.die_with_parent()
    ) as pool:
        for cell in pool.map(_cell, *zip(*wanted, strict=True)):
            done.append(cell)
            on_cell()
    return done
