"""A pytest plugin that divides the tests among xdist's workers, so that none disturbs another.

A file's tests go to one worker, in order, because they may share a machine. A test marked `alone`
runs while no other does. The mark is for a test whose vCPUs or threads must really race, and for
one that depends on real time. Those tests go first and to one worker, so the rest wait only once.
"""

import fcntl
import os
from collections.abc import Generator

import pytest

# Fixtures that several files use, and that take too long for two workers each to make.
COSTLY_FIXTURES = ["posix_cells"]


def is_alone(item: pytest.Item | None) -> bool:
    return bool(item and item.get_closest_marker("alone"))


def group_of(item: pytest.Function) -> str:
    costly = (name for name in COSTLY_FIXTURES if name in item.fixturenames)
    return "alone" if is_alone(item) else next(costly, item.nodeid.partition("::")[0])


class Worker:
    def __init__(self, config: pytest.Config) -> None:
        # Any two paths that every worker can open will do as locks.
        self._host = os.open(__file__, os.O_RDONLY)
        self._turnstile = os.open(config.rootpath, os.O_RDONLY)
        self._keeps_host = False

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, items: list[pytest.Function]
    ) -> Generator[None, None, None]:
        for item in items:
            item.add_marker(pytest.mark.xdist_group(group_of(item)))
        yield
        items.sort(key=lambda item: not is_alone(item))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        if not self._keeps_host:
            # The turnstile keeps a stream of sharers from starving one who waits to be alone.
            fcntl.flock(self._turnstile, fcntl.LOCK_EX)
            fcntl.flock(self._host, fcntl.LOCK_EX if is_alone(item) else fcntl.LOCK_SH)
            fcntl.flock(self._turnstile, fcntl.LOCK_UN)
        try:
            return (yield)
        finally:
            self._keeps_host = is_alone(item) and is_alone(nextitem)
            if not self._keeps_host:
                fcntl.flock(self._host, fcntl.LOCK_UN)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "alone: no other test may run at the same time")
    if hasattr(config, "workerinput"):
        config.pluginmanager.register(Worker(config))
