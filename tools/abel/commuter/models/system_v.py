"""System V segments, sets of one semaphore, and queues of equal messages. No call waits."""

from enum import Enum
from typing import Annotated

from abel.commuter.model import (
    Error,
    Map,
    Model,
    Opaque,
    Struct,
    Table,
    assume,
    call,
    choose,
    constant,
    distinguish,
    negation,
)
from abel.commuter.models.state import Address, Pid, assume_distinct, existing

NOBODY = constant(Pid, "NOBODY")


class Key(Opaque): ...


class Id(Opaque): ...


class Creation(Enum):
    NEVER = 0
    IF_MISSING = 1
    EXCLUSIVE = 2


class Command(Enum):
    COUNT = 0
    REMOVE = 1


class Object(Struct):
    count: Annotated[int, range(3)]  # of attachments or messages, or the semaphore's value
    is_removed: bool  # only an attached segment outlives its removal
    last_user: Pid
    last_receiver: Pid


class Registry(Struct):
    """The objects of one kind."""

    keys: Map[Key, Id]
    objects: Map[Id, Object]
    was_issued: Table[Id, bool]  # before the calls. Linux does not soon use an id again

    def get(self, key: Key | None, creation: Creation) -> Id:
        """None is IPC_PRIVATE."""
        if key is None:
            assume(creation is Creation.IF_MISSING)
        elif key in self.keys and self.is_findable(self.keys[key]):
            if creation is Creation.EXCLUSIVE:
                raise Error("EEXIST")
            return self.keys[key]
        elif creation is Creation.NEVER:
            raise Error("ENOENT")
        new = choose(Id, "id")
        assume(negation(self.objects.has(new) | self.was_issued[new]))
        self.objects[new] = Object(0, False, NOBODY, NOBODY)
        if key is not None:
            self.keys[key] = new
        return new

    def is_findable(self, id: Id) -> bool:
        return id in self.objects and not self.objects[id].is_removed

    def find(self, id: Id) -> Object:
        assume(self.was_issued[id])
        if id not in self.objects:
            raise Error("EINVAL")
        return self.objects[id]

    def control(self, id: Id, command: Command) -> int | None:
        found = self.find(id)
        if command is Command.COUNT:
            return found.count
        del self.objects[id]
        return None

    def invariant(self) -> None:
        ids = [id for _, id in self.keys.used()]
        assume_distinct(ids)
        for id in ids:
            existing(self.objects, id)
        for _, each in self.objects.used():
            assume(negation(each.is_removed))


class Process(Struct):
    attached: Map[Address, Id]


class SystemV(Model):
    shm: Registry
    sem: Registry
    msg: Registry
    processes: Table[Pid, Process]

    @call
    def shmget(self, pid: Pid, key: Key | None, creation: Creation) -> Id:
        return self.shm.get(key, creation)

    @call
    def shmat(self, pid: Pid, id: Id, address: Address) -> None:
        is_taken = address in self.processes[pid].attached
        segment = self.shm.find(id)
        if is_taken:
            raise Error("EINVAL")
        self.processes[pid].attached[address] = id
        segment.count += 1
        segment.last_user = pid

    @call
    def shmdt(self, pid: Pid, address: Address) -> None:
        attached = self.processes[pid].attached
        if address not in attached:
            raise Error("EINVAL")
        id = attached[address]
        del attached[address]
        segment = existing(self.shm.objects, id)
        segment.count -= 1
        segment.last_user = pid
        self.free_if_unused(id)

    @call
    def shmctl(self, pid: Pid, id: Id, command: Command) -> Object | None:
        segment = self.shm.find(id)
        if command is Command.COUNT:
            return segment
        segment.is_removed = True
        self.free_if_unused(id)
        return None

    @call
    def semget(self, pid: Pid, key: Key | None, creation: Creation) -> Id:
        return self.sem.get(key, creation)

    @call
    def semop(self, pid: Pid, id: Id, up: bool) -> None:
        semaphore = self.sem.find(id)
        if not up and semaphore.count == 0:
            raise Error("EAGAIN")
        semaphore.count += 1 if up else -1
        semaphore.last_user = pid

    @call
    def semctl(self, pid: Pid, id: Id, command: Command) -> int | None:
        return self.sem.control(id, command)

    @call
    def msgget(self, pid: Pid, key: Key | None, creation: Creation) -> Id:
        return self.msg.get(key, creation)

    @call
    def msgsnd(self, pid: Pid, id: Id) -> None:
        queue = self.msg.find(id)
        distinguish(queue.count == 0)
        queue.count += 1
        queue.last_user = pid

    @call
    def msgrcv(self, pid: Pid, id: Id) -> None:
        queue = self.msg.find(id)
        if queue.count == 0:
            raise Error("ENOMSG")
        queue.count -= 1
        queue.last_receiver = pid

    @call
    def msgctl(self, pid: Pid, id: Id, command: Command) -> int | None:
        return self.msg.control(id, command)

    def free_if_unused(self, id: Id) -> None:
        segment = self.shm.objects[id]
        if segment.is_removed and segment.count == 0:
            del self.shm.objects[id]

    def unnamed_attachments(self) -> Map[Id, Object]:
        """The segments, counting only attachments at addresses that no call names."""
        segments = self.shm.objects.copy()
        for _, process in self.processes.used():
            for _, id in process.attached.used():
                existing(segments, id).count -= 1
        return segments

    def invariant(self) -> None:
        for _, segment in self.unnamed_attachments().used():
            assume(segment.count >= 0)
        for registry in (self.shm, self.sem, self.msg):
            registry.invariant()
