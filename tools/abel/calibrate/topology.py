"""How the host's cores are grouped, and what caches they have, as /sys describes them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from abel.base.errors import AbelError

SYSTEM = Path("/sys/devices/system")


@dataclass(frozen=True)
class Topology:
    dies: Sequence[
        Sequence[int]
    ]  # a CPU of each core, grouped by last-level cache, as many in each
    distances: Sequence[Sequence[int]]  # between dies, as an index into `pairs`
    pairs: Sequence[tuple[int, int]]  # two CPUs for each distance, the nearest first
    cache_sizes: Sequence[int]  # in bytes, from the first level out

    @property
    def cpus(self) -> list[int]:
        """In the order in which the model fills them."""
        return [cpu for die in self.dies for cpu in die]


class _Cpu(NamedTuple):
    package: int
    number: int
    core: str
    die: str
    node: Path | None
    cache_sizes: list[int]


def read(allowed: Iterable[int], system: Path = SYSTEM) -> Topology:
    """The model has no hyperthreads and equal dies, so CPUs beyond those are left out."""
    by_die: dict[str, dict[str, _Cpu]] = defaultdict(dict)
    for cpu in sorted(_describe(system, number) for number in allowed):
        by_die[cpu.die].setdefault(cpu.core, cpu)
    groups = [list(cores.values()) for cores in by_die.values()]
    size = max(map(len, groups), key=lambda size: size * sum(len(g) >= size for g in groups))
    dies = [group[:size] for group in groups if len(group) >= size]
    if len(dies) * size < 2:
        raise AbelError("calibrating needs two cores, and this process may use only one")

    remoteness = [[_remoteness(a[0], b[0]) for b in dies] for a in dies]
    pairs: dict[tuple[bool, int, bool], tuple[int, int]] = {}
    for first, row in zip(dies, remoteness, strict=True):
        for second, apart in zip(dies, row, strict=True):
            if first[0] != second[-1]:
                pairs.setdefault(apart, (first[0].number, second[-1].number))
    # A die of one core has no pair of its own, and borrows the nearest.
    pairs.setdefault(remoteness[0][0], pairs[min(pairs)])
    kinds = sorted(pairs)
    return Topology(
        [[cpu.number for cpu in die] for die in dies],
        [[kinds.index(apart) for apart in row] for row in remoteness],
        [pairs[kind] for kind in kinds],
        dies[0][0].cache_sizes,
    )


def _describe(system: Path, number: int) -> _Cpu:
    folder = system / f"cpu/cpu{number}"
    caches = sorted(
        (int(_text(cache / "level")), cache)
        for cache in folder.glob("cache/index*")
        if _text(cache / "type") != "Instruction"
    )
    if len(caches) < 2:
        raise AbelError(f"cannot calibrate: {folder}/cache does not describe two levels of cache")
    return _Cpu(
        int(_text(folder / "topology/physical_package_id")),
        number,
        _text(folder / "topology/thread_siblings_list"),
        _text(caches[-1][1] / "shared_cpu_list"),
        next((system / "node" / link.name for link in folder.glob("node[0-9]*")), None),
        [int(_text(cache / "size").removesuffix("K")) << 10 for _, cache in caches],
    )


def _remoteness(first: _Cpu, second: _Cpu) -> tuple[bool, int, bool]:
    """Sorts from near to far."""
    numa = 0
    if first.node and second.node:
        nodes = sorted(first.node.parent.glob("node[0-9]*"), key=lambda node: int(node.name[4:]))
        numa = int(_text(first.node / "distance").split()[nodes.index(second.node)])
    return first.package != second.package, numa, first.die != second.die


def _text(path: Path) -> str:
    return path.read_text().strip()


def processor_name() -> str:
    found = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return " ".join(found[1].split()) if found else "host"
