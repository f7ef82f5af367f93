"""cpython.py LIST: runs the CPython tests that the list names, and prints "OUTCOME NAME" for each.

cpython.py --list MODULE...: prints the names of the modules' tests.
"""

import contextlib
import os
import signal
import sys
import tempfile
import unittest
from collections.abc import Iterable, Iterator
from pathlib import Path

SECONDS_FOR_A_TEST = 240


def flatten(suite: Iterable[unittest.TestCase | unittest.TestSuite]) -> Iterator[unittest.TestCase]:
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


def load(modules: Iterable[str]) -> dict[str, unittest.TestCase]:
    names = [f"test.{module}" for module in modules]
    tests = flatten(unittest.defaultTestLoader.loadTestsFromNames(names))
    return {test.id().removeprefix("test."): test for test in tests}


def outcome_of(test: unittest.TestCase) -> str:
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    for _, traceback in result.errors + result.failures:
        return f"failed {' '.join(traceback.split())[-400:]}"
    return f"skipped {result.skipped[0][1]}" if result.skipped else "passed"


def outcome_in_child(test: unittest.TestCase) -> str:
    """A test that hangs, crashes or leaves a mess does not harm the next."""
    report = Path("/tmp/outcome")
    report.write_text("failed without a result")
    if (child := os.fork()) == 0:
        os.setpgid(0, 0)
        os.chdir(tempfile.mkdtemp())
        os.dup2(os.open("/tmp/output", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
        os.dup2(1, 2)
        report.write_text(outcome_of(test))
        os._exit(0)

    signal.signal(signal.SIGALRM, lambda *_: os.killpg(child, signal.SIGKILL))
    signal.alarm(SECONDS_FOR_A_TEST)
    os.waitpid(child, 0)
    signal.alarm(0)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child, signal.SIGKILL)
    return report.read_text()


def main() -> None:
    if sys.argv[1] == "--list":
        print(*load(sys.argv[2:]), sep="\n")
        return
    names = Path(sys.argv[1]).read_text().split()
    tests = load(dict.fromkeys(name.partition(".")[0] for name in names))
    for name in names:
        outcome = outcome_in_child(tests[name]) if name in tests else "skipped not loaded"
        verdict, _, detail = outcome.partition(" ")
        print(verdict, name, *detail.split(), flush=True)


if __name__ == "__main__":
    main()
