"""The scripts of the model of processes."""

from collections.abc import Iterator
from typing import ClassVar

from abel.commuter.analyzer import Call
from abel.commuter.model import assume
from abel.commuter.models.processes import Processes
from abel.commuter.testgen.scene import Numbering, least
from abel.commuter.testgen.spelling import Spelling, holds

_MADE_BY_THE_CHILD = ("execve", "exit_group")


class ProcessSpelling(Spelling[Processes]):
    templates: ClassVar = {
        "fork": "fork",
        "clone": "clone page=0 4096",
        "execve": "{child}: execve {exists} WORDS 0",
        "exit_group": "{child}: exit_group 0",
        "exit": "{thread}: exit 0",
        "wait4": "wait4 {target} 0 WNOHANG 0",
        "kill": "kill {target} 0",
    }

    def __init__(self, state: Processes, calls: list[Call]) -> None:
        super().__init__(state, calls)
        self._threads = Numbering()
        self._children: dict[tuple[int, int], int] = {}  # numbered in order of appearance

    def word(self, call: Call, key: str) -> object:
        given = call.arguments
        match key:
            case "exists":
                return "PROGRAM" if holds(given[key]) else '"n0"'
            case "thread":
                return f"thread{self._threads(given[key])}.{self.process(call)}"
            case "target" if given["child"] is None:
                return -1
        return "$" * (key == "target") + self._child(self.process(call), given["child"])

    def result(self, call: Call) -> str:
        if call.name in ("fork", "clone"):
            return r"[1-9]\d*"
        return "0" if call.result is None else self._child(self.process(call), call.result)

    def set_up(self) -> Iterator[str]:
        is_parent = len(self.pids) == 2  # the second process is a child of the first
        assume(not is_parent or self.state.processes[self.pids[0]].has_other_children)
        for process, pid in enumerate(self.pids):
            parent = self.state.processes[pid]
            for age, child in sorted(parent.children.used(), key=lambda each: least(each[0])):
                caller = self._caller_of(process, least(age))
                yield f"p{process} child {self._child(process, age)}: {caller} {child.life.value}"
            if not (is_parent and process == 0) and holds(parent.has_other_children):
                yield f"p{process} child bystander{process}: {process} running"
        for caller, call in enumerate(self.calls):
            if call.name == "exit":
                yield f"p{self.process(call)} thread {self.word(call, 'thread')}: {caller}"

    def checks(self, final: Processes) -> Iterator[Call]:
        for pid in self.pids:
            for age, _ in final.processes[pid].children.used():
                yield Call("wait4", {"pid": pid, "child": age})

    def _child(self, process: int, age: int) -> str:
        return f"child{self._children.setdefault((process, least(age)), len(self._children))}"

    def _caller_of(self, process: int, age: int) -> int:
        """A child that makes a call lives on that call's core."""

        def names_it(call: Call) -> bool:
            child = call.arguments.get("child", -1)
            return self.process(call) == process and (child is None or bool(child == age))

        for caller, call in enumerate(self.calls):
            if call.name in _MADE_BY_THE_CHILD and names_it(call):
                return caller
        return self.first_caller(names_it)
