"""Takes measurements, each in a process of its own. Those that are timed have the host alone."""

import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

from abel import qemu
from abel.base import processes
from abel.base.errors import AbelError
from abel.figures.catalog import MEASUREMENTS, Data

MOST_AT_ONCE = 4  # a trace of 80 cores takes some gibibytes


class Outcome(NamedTuple):
    name: str
    data: Data
    failure: str
    seconds: float


def select(parts: Sequence[str]) -> list[str]:
    """A part is a measurement, or the first words of several. They keep the order given."""
    chosen = []
    for part in parts:
        if not (found := [name for name in MEASUREMENTS if f"{name}-".startswith(f"{part}-")]):
            raise AbelError(f"there is no part called {part}: `abel figures --list` names them")
        chosen += found
    return list(dict.fromkeys(chosen or MEASUREMENTS))


def _take(name: str, logs: Path) -> Outcome:
    with (logs / f"{name}.log").open("w") as log:
        for stream in sys.stdout, sys.stderr:
            stream.flush()
            os.dup2(log.fileno(), stream.fileno())
    start = time.monotonic()
    try:
        return Outcome(name, MEASUREMENTS[name].take(), "", time.monotonic() - start)
    except (AbelError, OSError) as error:
        return Outcome(name, {}, str(error), time.monotonic() - start)


def take(names: Sequence[str], logs: Path) -> Iterator[Outcome]:
    """Gives each as soon as it has ended."""
    logs.mkdir(parents=True, exist_ok=True)
    for is_timed, at_once in (False, min(qemu.host_cores(), MOST_AT_ONCE)), (True, 1):
        ending = processes.die_with_parent(signal.SIGTERM)
        pool = ProcessPoolExecutor(at_once, multiprocessing.get_context("fork"), ending)
        wanted = [name for name in names if MEASUREMENTS[name].is_timed == is_timed]
        try:
            for each in as_completed([pool.submit(_take, name, logs) for name in wanted]):
                yield each.result()
        finally:
            for child in multiprocessing.active_children():
                child.kill()
            pool.shutdown(cancel_futures=True)
