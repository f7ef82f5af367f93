"""Where a machine lives on the host: a CPU for each vCPU, and nodes for each socket's memory.

Left alone, the host would move vCPUs about, and the guest's idea of what is near would be false.
"""

import json
import os
import socket
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from abel.base.errors import AbelError

SYSTEM = Path("/sys/devices/system")


@dataclass(frozen=True)
class Placement:
    cpus: Sequence[int]  # by vCPU
    nodes: Sequence[Sequence[int]]  # by socket; empty where there is nothing to choose from


def _read_list(path: Path) -> list[int]:
    """Of the form 0-3,8."""
    ranges = (part.split("-") for part in path.read_text().strip().split(",") if part)
    return [number for ends in ranges for number in range(int(ends[0]), int(ends[-1]) + 1)]


def _cpus_by_node(allowed: set[int]) -> dict[int, list[int]]:
    """Each core's first thread comes before any core's second."""

    def rank(cpu: int) -> tuple[int, int]:
        siblings = _read_list(SYSTEM / f"cpu/cpu{cpu}/topology/thread_siblings_list")
        return sum(other < cpu and other in allowed for other in siblings), cpu

    nodes: dict[int, list[int]] = {}
    for cpu in sorted(allowed, key=rank):
        link = next(SYSTEM.glob(f"cpu/cpu{cpu}/node[0-9]*"), Path("node0"))
        nodes.setdefault(int(link.name.removeprefix("node")), []).append(cpu)
    return dict(sorted(nodes.items()))


def choose(cpus: int, sockets: int) -> Placement | None:
    """Keeps each socket on as few nodes as it can. None if we may use too few CPUs."""
    allowed = os.sched_getaffinity(0)
    if cpus > len(allowed):
        return None
    free, listing = _cpus_by_node(allowed), SYSTEM / "node/has_memory"
    with_memory = _read_list(listing) if listing.exists() else []
    chosen: list[int] = []
    nodes: list[list[int]] = []
    for number in range(1, sockets + 1):
        used = []
        while wanted := cpus // sockets * number - len(chosen):
            node = max(free, key=lambda node: len(free[node]))
            chosen += free[node][:wanted]
            del free[node][:wanted]
            used.append(node)
        nodes.append(sorted(set(used) & set(with_memory)) if len(with_memory) > 1 else [])
    return Placement(chosen, nodes)


class Pinning(ExitStack):
    """Asks QEMU's monitor for the vCPUs' threads, and pins them. With no `cpus`, does nothing."""

    def __init__(self, cpus: Sequence[int]) -> None:
        super().__init__()
        self._cpus = cpus
        self.descriptors: list[int] = []
        self.options: list[str] = []
        if cpus:
            self._ours, self._theirs = map(self.enter_context, socket.socketpair())
            self.descriptors = [self._theirs.fileno()]
            self.options = ["-chardev", f"socket,id=pinning,fd={self._theirs.fileno()}"]
            self.options += ["-qmp", "chardev:pinning"]

    def apply(self, timeout: float) -> None:
        """Call this once QEMU has started. If it has stopped again, its console says why."""
        if not self._cpus:
            return
        self._theirs.close()
        self._ours.settimeout(timeout)
        try:
            with suppress(ConnectionError, ProcessLookupError):
                for vcpu, thread in _vcpu_threads(self._ours).items():
                    os.sched_setaffinity(thread, {self._cpus[vcpu]})
        except OSError as error:
            raise AbelError(f"cannot pin the vCPUs: {error}") from error


def _vcpu_threads(monitor: socket.socket) -> dict[int, int]:
    monitor.sendall(b'{"execute": "qmp_capabilities"}\n{"execute": "query-cpus-fast"}\n')
    with monitor.makefile() as lines:
        for message in map(json.loads, lines):
            if "error" in message:
                raise AbelError(f"cannot pin the vCPUs: {message['error']['desc']}")
            if vcpus := message.get("return"):
                return {vcpu["cpu-index"]: vcpu["thread-id"] for vcpu in vcpus}
    return {}
