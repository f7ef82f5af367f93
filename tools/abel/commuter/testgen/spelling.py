"""What the suites beyond files have in common: how a case of a model becomes a script."""

from collections.abc import Callable, Iterator
from string import Formatter
from typing import ClassVar, Generic, TypeVar

from abel.commuter.analyzer import Call, Failure, run
from abel.commuter.model import Model, assume, negation
from abel.commuter.models.state import Pid
from abel.commuter.symbolic.paths import Path

State = TypeVar("State", bound=Model)

# Objects that the set-up makes have descriptors from here, so that a call's new one is the lowest.
FIRST_OBJECT_FD = 32


def holds(condition: bool) -> bool:
    """Settles what the path leaves open, as false if it can be."""
    return not Path.current.prefer(negation(condition))


class Spelling(Generic[State]):
    """A subclass gives the words for one model's calls and results, and the steps of its set-up."""

    # By call. A field is an argument's name, or another that `word` knows.
    templates: ClassVar[dict[str, str]]

    # Arguments that pick one of a few objects that are all alike. The first to appear picks 0.
    symmetric: ClassVar[tuple[str, ...]] = ()

    def __init__(self, state: State, calls: list[Call]) -> None:
        self.state, self.calls = state, calls
        first, second = (call.arguments["pid"] for call in calls)
        self.pids: list[Pid] = [first] if first == second else [first, second]

    def word(self, call: Call, key: str) -> object:
        raise NotImplementedError

    def result(self, call: Call) -> str:
        """A regular expression, for a call that succeeds."""
        raise NotImplementedError

    def set_up(self) -> Iterator[str]:
        raise NotImplementedError

    def checks(self, final: State) -> Iterator[Call]:
        """Calls that read the state back. The two processes make theirs at the same time."""
        raise NotImplementedError

    def process(self, call: Call) -> int:
        return 0 if call.arguments["pid"] == self.pids[0] else 1

    def first_caller(self, names_it: Callable[[Call], bool]) -> int:
        """The caller on whose core an object lives: the first whose call names it."""
        return next((index for index, call in enumerate(self.calls) if names_it(call)), 0)

    def steps_and_results(self, final: State) -> tuple[list[str], tuple[str, ...]]:
        for key in self.symmetric:
            picks = [call.arguments[key] for call in self.calls if key in call.arguments]
            assume(not picks or picks[0] == 0)
        self.state.invariant()
        questions = [self.step("call", call) for call in self.calls]
        set_up = list(self.set_up())
        results = [self._outcome(call) for call in self.calls]
        state: Model = final
        for check in self.checks(final):
            state, check.result = run(state, check, self.process(check))
            questions.append(self.step("check", check))
            results.append(self._outcome(check))
        return [*set_up, *questions], tuple(results)

    def step(self, verb: str, call: Call) -> str:
        return f"p{self.process(call)} {verb} {self.spell(call)}"

    def spell(self, call: Call) -> str:
        template = self.templates[call.name]
        keys = [key for _, key, _, _ in Formatter().parse(template) if key]
        return template.format_map({key: self.word(call, key) for key in keys})

    def _outcome(self, call: Call) -> str:
        return call.result.reason if isinstance(call.result, Failure) else self.result(call)
