"""The modelled machines.

Latencies are from Tables 2 and 3 of David, Guerraoui and Trigonakis, "Everything You Always Wanted
to Know About Synchronization but Were Afraid to Ask", SOSP 2013.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Latencies(NamedTuple):
    """Cycles for each distance, in the order that tools/mtrace/replay/cache.h reads them."""

    load_modified: Sequence[int]
    load_shared: Sequence[int]
    store_modified: Sequence[int]
    store_shared: Sequence[int]
    atomic_modified: Sequence[int]


@dataclass(frozen=True)
class Model:
    name: str
    dies: int
    cores_per_die: int
    hertz: float
    distance: Callable[[int, int], int]  # between two dies, as an index into the latencies
    latencies: Latencies

    @property
    def cores(self) -> int:
        return self.dies * self.cores_per_die

    def description(self, cores: int) -> str:
        """For mtrace-replay. Cores fill one die before they start on the next."""
        dies = [core // self.cores_per_die for core in range(cores)]
        cycles = (row[self.distance(a, b)] for row in self.latencies for a in dies for b in dies)
        return " ".join(map(str, [cores, *cycles]))


def _xeon_distance(first: int, second: int) -> int:
    """Same die, one hop or two. Eight sockets form a ring, each also joined to its opposite."""
    apart = (first - second) % 8
    return 0 if apart == 0 else 1 if apart in (1, 4, 7) else 2


def _opteron_distance(first: int, second: int) -> int:
    """Same die, same package, one hop or two. A die is joined to one die of each other package."""
    if first // 2 == second // 2:
        return 0 if first == second else 1
    return 2 if first % 2 == second % 2 else 3


XEON = Model(
    "Xeon",
    dies=8,
    cores_per_die=10,
    hertz=2.13e9,
    distance=_xeon_distance,
    latencies=Latencies(
        load_modified=(109, 289, 400),
        load_shared=(44, 223, 334),
        store_modified=(115, 320, 431),
        store_shared=(116, 318, 428),
        atomic_modified=(120, 324, 430),
    ),
)
OPTERON = Model(
    "Opteron",
    dies=8,
    cores_per_die=6,
    hertz=2.1e9,
    distance=_opteron_distance,
    latencies=Latencies(
        load_modified=(81, 161, 172, 252),
        load_shared=(83, 164, 176, 254),
        store_modified=(83, 172, 191, 273),
        store_shared=(246, 255, 286, 296),
        atomic_modified=(110, 197, 216, 296),
    ),
)
MODELS = (XEON, OPTERON)
