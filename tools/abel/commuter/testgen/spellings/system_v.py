"""The scripts of the model of System V objects. A test is about objects of one kind."""

from collections.abc import Iterator
from typing import ClassVar

from abel.commuter.analyzer import Call
from abel.commuter.models.system_v import Command, Creation, Id, Object, Registry, SystemV
from abel.commuter.testgen.scene import Numbering, least
from abel.commuter.testgen.spelling import Spelling, holds

FIRST_KEY = 100

_FLAGS = {
    Creation.NEVER: "0600",
    Creation.IF_MISSING: "IPC_CREAT|0600",
    Creation.EXCLUSIVE: "IPC_CREAT|IPC_EXCL|0600",
}
_COUNT = {"shm": "IPC_STAT [ skip:88 long? ]", "sem": "GETVAL", "msg": "IPC_STAT [ skip:80 long? ]"}


class SystemVSpelling(Spelling[SystemV]):
    templates: ClassVar = {
        "shmget": "shmget {key} 4096 {creation}",
        "shmat": "shmat {id} {address} 0",
        "shmdt": "shmdt {address}",
        "shmctl": "shmctl {id} {command}",
        "semget": "semget {key} 1 {creation}",
        "semop": "semop {id} [ short:0 short:{up} short:IPC_NOWAIT ] 1",
        "semctl": "semctl {id} 0 {command}",
        "msgget": "msgget {key} {creation}",
        "msgsnd": "msgsnd {id} [ long:1 char:7 ] 1 IPC_NOWAIT",
        "msgrcv": "msgrcv {id} [ long char? ] 1 0 IPC_NOWAIT",
        "msgctl": "msgctl {id} {command}",
    }

    def __init__(self, state: SystemV, calls: list[Call]) -> None:
        super().__init__(state, calls)
        self._kind = calls[0].name[:3]
        self._registry: Registry = getattr(state, self._kind)
        self._keys, self._ids, self._addresses = Numbering(), Numbering(), Numbering()

    def word(self, call: Call, key: str) -> object:
        value = call.arguments[key]
        match key:
            case "key":
                return "IPC_PRIVATE" if value is None else FIRST_KEY + self._keys(value)
            case "creation":
                return _FLAGS[value]
            case "address":
                return f"@{self._addresses(value)}"
            case "command":
                return _COUNT[self._kind] if value is Command.COUNT else "IPC_RMID 0"
            case "up":
                return 1 if holds(value) else -1
        return f"$id{self._ids(value)}"

    def result(self, call: Call) -> str:
        result = call.result
        match call.name:
            case "shmget" | "semget" | "msgget":
                is_old = holds(self._registry.objects.has(result))
                return f"id{self._ids(result)}" if is_old else r"\d+"
            case "shmat":
                return str(self.word(call, "address"))
            case "msgrcv":
                return "1 7"
        if result is None:
            return "0"
        count = least(result.count if isinstance(result, Object) else result)
        return str(count) if call.name == "semctl" else f"0 {count}"

    def set_up(self) -> Iterator[str]:
        """An id that names nothing is that of an object which has been removed."""
        keys = {self._ids(id): key for key, id in self._registry.keys.used()}
        attached = [
            self._spell("shmat", pid=pid, id=id, address=address)
            for pid in self.pids
            for address, id in self.state.processes[pid].attached.used()
        ]
        for number, id in enumerate(self._ids.values):
            given = {"pid": self.pids[0], "key": keys.get(number), "creation": Creation.EXCLUSIVE}
            yield f"let id{number}: {self.spell(Call(f'{self._kind}get', given))}"
            yield from self._fill(id)
        yield from attached

    def checks(self, final: SystemV) -> Iterator[Call]:
        for id in self._ids.values:
            given = {"pid": self.pids[0], "id": id, "command": Command.COUNT}
            yield Call(f"{self._kind}ctl", given)

    def _spell(self, name: str, **given: object) -> str:
        return self.step("do", Call(name, {"pid": self.pids[0]} | given))

    def _fill(self, id: Id) -> list[str]:
        if id not in self._registry.objects:
            return [self._spell(f"{self._kind}ctl", id=id, command=Command.REMOVE)]
        if self._kind == "shm":
            spare = least(self.state.unnamed_attachments()[id].count)
            return [f"p0 do shmat $id{self._ids(id)} 0 0"] * spare
        step = self._spell("semop" if self._kind == "sem" else "msgsnd", id=id, up=True)
        return [step] * least(self._registry.objects[id].count)
