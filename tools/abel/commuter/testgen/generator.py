"""One test for each commuting path and each class of states within it.

Beyond the model's own branches, a test is split on whether its names, descriptors, addresses,
processes and pages of a file are the same or differ, on what each of them refers to, and on
whatever the model asks to `distinguish`. No kernel has a say in any of this.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from abel.commuter.analyzer import Call, Case, Failure, analyze, run
from abel.commuter.mistakes import blaming
from abel.commuter.model import Error, Map, Model
from abel.commuter.models.directories import Directories, Place
from abel.commuter.models.posix import Whence
from abel.commuter.models.ranges import Ranges
from abel.commuter.models.state import FilePage, Kernel, OpenFile, PipeEnd
from abel.commuter.symbolic.paths import Path, explore
from abel.commuter.symbolic.solver import UndecidedError
from abel.commuter.testgen import ranges
from abel.commuter.testgen.calls import spell_call, spell_result
from abel.commuter.testgen.scene import Scene
from abel.commuter.testgen.spellings import SPELLINGS

Pair = tuple[str, str]

_NAMES = ("name", "path", "old", "new")


@dataclass(frozen=True)
class Test:
    pair: Pair
    script: str
    expected: tuple[str, ...]  # for the two calls, then for each check
    names_different_objects: bool = False

    @property
    def name(self) -> str:
        """Depends on the script alone, so it survives changes to the rest of the model."""
        return "-".join([*self.pair, hashlib.sha256(self.script.encode()).hexdigest()[:8]])

    def questions(self) -> list[str]:
        """The steps that have a result: the two calls, then the checks."""
        return self.script.splitlines()[-len(self.expected) :]

    def listing(self) -> list[str]:
        """The script, with the model's results."""
        answered = map("{} -> {}".format, self.questions(), self.expected)
        return [*self.script.splitlines()[: -len(self.expected)], *answered]


def generate(model: type[Model], pair: Pair) -> tuple[list[Test], list[str]]:
    """The distinct tests for a pair of calls, and a line for each path that was not finished."""
    tests: dict[str, Test] = {}
    undecided = []
    for outcome in _outcomes(model, pair):
        if isinstance(outcome, Test):
            tests.setdefault(outcome.script, outcome)
        else:
            undecided.append(str(outcome))
    return list(tests.values()), undecided


def _outcomes(model: type[Model], pair: Pair) -> Iterator[Test | UndecidedError]:
    for case in analyze(model, pair):
        if isinstance(case, UndecidedError):
            yield case
        elif case.final:
            yield from explore(partial(_concrete, case, pair), case.path)


def _concrete(case: Case, pair: Pair) -> Test:
    with blaming(type(case.initial)):
        for condition in case.distinctions:
            Path.current.decide(condition)
        if isinstance(case.initial, Ranges):  # it has one file and one address space
            (steps, expected), differ = ranges.steps_and_results(case), False
        elif isinstance(case.initial, Kernel):
            steps, expected = _steps_and_results(case)
            _mention_referents(case.initial.copy(), case.calls)
            differ = _name_different_objects()
        else:
            differ = _name_different_objects()
            spelling = SPELLINGS[type(case.initial)](case.initial.copy(), case.calls)
            steps, expected = spelling.steps_and_results(case.final)
    return Test(pair, "\n".join(steps), expected, differ)


def _name_different_objects() -> bool:
    """Whether no entry of the state was looked up by both calls, apart from their process."""
    first, second = (
        {
            (origin, key)
            for number, origin, key in Path.current.lookups
            if number == wanted and origin[0] != "processes"
        }
        for wanted in (1, 2)
    )
    return first.isdisjoint(second)


def _mention_referents(state: Kernel, calls: list[Call]) -> None:
    """A call names what its arguments refer to, even if the model has no need to look at that."""
    for number, call in enumerate(calls, 1):
        Path.current.call_number = number
        for entries, key in _look_up_arguments(state, call.arguments):
            referent = entries[key] if key in entries else None  # noqa: SIM401
            if isinstance(referent, OpenFile | FilePage):
                state.inode(referent.inum)
            elif isinstance(referent, PipeEnd):
                state.pipe_of(referent)
            elif entries is state.names and referent is not None:
                state.inode(referent)


def _steps_and_results(case: Case) -> tuple[list[str], tuple[str, ...]]:
    initial, final = case.initial.copy(), case.final
    assert isinstance(initial, Kernel) and isinstance(final, Kernel)
    for call in case.calls:
        _look_up_arguments(initial, call.arguments)
    initial.invariant()

    scene = Scene(initial)
    lines = [_step(scene, "call", call) for call in case.calls]
    shared, own = scene.steps()
    checks = list(_checks(final, case.calls))
    lines += dict.fromkeys(_step(scene, "check", check) for check in checks)
    results = {_step(scene, "check", check): spell_result(scene, check) for check in checks}
    expected = (*(spell_result(scene, call) for call in case.calls), *results.values())
    steps = [f"p{process} {step}" for process in sorted(own) for step in own[process]]
    return [*shared, *steps, *lines], expected


def _step(scene: Scene, verb: str, call: Call) -> str:
    process = scene.processes(call.arguments["pid"]) if "pid" in call.arguments else 0
    return f"p{process} {verb} {spell_call(scene, call)}"


def _look_up_arguments(state: Kernel, given: dict[str, Any]) -> list[tuple[Map[Any, Any], Any]]:
    """Branches on what every argument refers to, even if the model failed before it looked."""
    keys: list[tuple[Map[Any, Any], Any]] = []
    for name in _present(given, *_NAMES):
        if isinstance(state, Directories):
            with suppress(Error):
                Place(state, name).exists()
        else:
            keys.append((state.names, name))
    if "pid" in given:
        process = state.processes[given["pid"]]
        for fd in (*_present(given, "fd", "stdin"), *(at.fd for at in _present(given, "source"))):
            keys.append((process.descriptors, fd))
        for address in _present(given, "address"):
            keys.append((process.mappings, address))
    return [(entries, entries.canonical(key)) for entries, key in keys]


def _present(given: dict[str, Any], *keys: str) -> list[Any]:
    return [given[key] for key in keys if given.get(key) is not None]


def _checks(final: Kernel, calls: list[Call]) -> Iterator[Call]:
    """Calls that read back what the pair may have changed, with the model's results for them."""
    for call in calls:
        if not isinstance(call.result, Failure):
            for name, arguments in _questions(final, call, calls):
                check = Call(name, arguments)
                _, check.result = run(final, check, len(calls))
                yield check


def _questions(
    final: Kernel, call: Call, calls: list[Call]
) -> Iterator[tuple[str, dict[str, Any]]]:
    given, pid = call.arguments, {"pid": call.arguments.get("pid")}
    # After a kernel's own choice, the model cannot say which descriptors or addresses are in use.
    chooses_fd = any(other.name.endswith("_anyfd") for other in calls)
    chooses_memory = any(
        other.name == "munmap_async" or other.arguments.get("address", ...) is None
        for other in calls
    )
    if call.name != "stat":
        for name in _present(given, *_NAMES):
            yield "stat", {"path": name}
    if call.name in ("lseek", "read", "write", "close") and not chooses_fd:
        yield "lseek", pid | {"fd": given["fd"], "distance": 0, "whence": Whence.CUR}
    if call.name in ("write", "pwrite", "ftruncate"):
        yield "fstat", pid | {"fd": given["fd"]}
    if call.name == "pwrite":
        yield "pread", pid | {"fd": given["fd"], "offset": given["offset"]}
    if call.name in ("mmap", "munmap", "memwrite") and not chooses_memory:
        yield "memread", pid | {"address": given["address"]}
