"""The 18 calls with fsync and sync. No call can see what is durable, so these change nothing."""

from abel.commuter.model import Error, call
from abel.commuter.models.posix import Posix
from abel.commuter.models.state import Fd, Pid, PipeEnd


class Syncs(Posix):
    @call
    def fsync(self, pid: Pid, fd: Fd) -> None:
        if isinstance(self.processes[pid].descriptor(fd), PipeEnd):
            raise Error("EINVAL")

    @call
    def sync(self) -> None:
        pass
