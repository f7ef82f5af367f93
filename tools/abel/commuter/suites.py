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
from abel.commuter.models.attributes import Attributes
from abel.commuter.models.datagrams import Udp, UnixDatagrams
from abel.commuter.models.directories import Directories
from abel.commuter.models.duplicates import Duplicates
from abel.commuter.models.events import Events
from abel.commuter.models.extensions import Extensions
from abel.commuter.models.futexes import Futexes
from abel.commuter.models.locks import Locks
from abel.commuter.models.memory import Memory
from abel.commuter.models.posix import Posix
from abel.commuter.models.processes import Processes
from abel.commuter.models.ranges import Ranges
from abel.commuter.models.signals import Signals
from abel.commuter.models.streams import Tcp, UnixStreams
from abel.commuter.models.syncs import Syncs
from abel.commuter.models.system_v import SystemV
from abel.commuter.models.timers import Timers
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


def _tests_a_sync(pair: Pair) -> bool:
    return pair[1] not in Posix.calls()


def _is_of_one_kind(pair: Pair) -> bool:
    return pair[0][:3] == pair[1][:3]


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
SYNCS = Suite("syncs", "fsync and sync", Syncs, _tests_a_sync)
NEW_CALLS = (
    Suite("processes", "Processes and threads", Processes),
    Suite("signals", "Signals", Signals),
    Suite("futexes", "Futexes", Futexes),
    Suite("locks", "File locks", Locks),
    Suite("attributes", "Attributes, links and listings", Attributes),
    Suite("duplicates", "Duplicated descriptors", Duplicates),
    Suite("events", "eventfd and epoll", Events),
    Suite("timers", "Timers", Timers),
    Suite("unix-datagrams", "Unix datagram sockets", UnixDatagrams),
    Suite("unix-streams", "Unix stream sockets", UnixStreams),
    Suite("udp", "UDP", Udp),
    Suite("tcp", "TCP", Tcp),
    Suite("system-v", "System V objects", SystemV, _is_of_one_kind),
    Suite("memory", "mremap, madvise and brk", Memory),
)
SUITES = {suite.name: suite for suite in (POSIX, *EXTENDED, RANGES, SYNCS, *NEW_CALLS)}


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
    patterns = ("analyzer.py", "model.py", "symbolic/*.py", "models/*.py", "testgen/**/*.py")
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
    tests = [Test(pair, script, tuple(expected), differ) for script, expected, differ in rows]
    return Cell(suite, pair, tests, undecided)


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
