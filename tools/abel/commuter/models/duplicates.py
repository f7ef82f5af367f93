"""Descriptors that share open files, within a process and between a parent and its child."""

from abel.commuter.model import Error, Map, Model, Opaque, Struct, Table, call, distinguish
from abel.commuter.models.state import Fd, Offset, Pid, free_descriptor


class OpenFile(Opaque): ...


class Descriptor(Struct):
    file: OpenFile
    close_on_exec: bool


class Process(Struct):
    descriptors: Map[int, Descriptor]


class Duplicates(Model):
    offsets: Table[OpenFile, Offset]
    processes: Table[Pid, Process]

    @call
    def dup(self, pid: Pid, fd: Fd) -> int:
        file, descriptors = self.descriptor(pid, fd).file, self.processes[pid].descriptors
        new = free_descriptor(descriptors, lowest=True)
        descriptors[new] = Descriptor(file, False)
        return new

    @call
    def dup2(self, pid: Pid, fd: Fd, new: Fd) -> int:
        file, descriptors = self.descriptor(pid, fd).file, self.processes[pid].descriptors
        if new != fd:
            if new in descriptors:
                self.close(pid, new)
            descriptors[new] = Descriptor(file, False)
        return new

    @call
    def getfd(self, pid: Pid, fd: Fd) -> bool:
        return self.descriptor(pid, fd).close_on_exec

    @call
    def setfd(self, pid: Pid, fd: Fd, close_on_exec: bool) -> None:
        descriptor = self.descriptor(pid, fd)
        distinguish(descriptor.close_on_exec == close_on_exec)
        descriptor.close_on_exec = close_on_exec

    @call
    def lseek(self, pid: Pid, fd: Fd, offset: Offset | None) -> int:
        """Sets the offset, or with None asks for it."""
        file = self.descriptor(pid, fd).file
        if offset is not None:
            distinguish(offset == self.offsets[file])
            self.offsets[file] = offset
        return self.offsets[file]

    @call
    def close(self, pid: Pid, fd: Fd) -> None:
        self.descriptor(pid, fd)
        del self.processes[pid].descriptors[fd]

    def descriptor(self, pid: Pid, fd: int) -> Descriptor:
        descriptors = self.processes[pid].descriptors
        if fd not in descriptors:
            raise Error("EBADF")
        self.offsets.canonical(descriptors[fd].file)  # another descriptor may share it
        return descriptors[fd]
