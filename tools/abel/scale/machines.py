"""The modelled machines, and the file that describes one. docs/model.md has the sources.

All times are in cycles.
"""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from abel.base.errors import AbelError

MOST_CORES = 255
SMALLEST_CACHE, LARGEST_CACHE = 1 << 10, 1 << 32
MOST_CACHES = 4
MOST_TLB_ENTRIES = 1 << 16


class Latencies(NamedTuple):
    """To fetch a line, for each distance. In the order of tools/mtrace/replay/machine.h."""

    load_modified: Sequence[float]
    load_shared: Sequence[float]
    store_modified: Sequence[float]
    store_shared: Sequence[float]
    atomic_modified: Sequence[float]
    memory: Sequence[float]


class Cache(NamedTuple):
    size: int  # in bytes
    latency: float


class Costs(NamedTuple):
    """In the order of tools/mtrace/replay/machine.h."""

    instruction: float = 1
    atomic: float = 20  # on a line that the core owns
    streamed_line: float = 36  # in a sequential read of the die's own memory
    system_call: float = 154  # into the kernel and back
    interrupt: float = 308  # likewise, and for a fault too
    tlb_miss: float = 44
    tlb_flush: float = 154
    futex_wake: float = 6700  # to the caller
    wake_up: float = 8500  # from that call until the sleeper runs


@dataclass(frozen=True)
class Model:
    name: str
    hertz: float
    cores_per_die: int
    distances: Sequence[Sequence[int]]  # from die to die, as an index into the latencies
    latencies: Latencies
    caches: Sequence[Cache]  # the last is shared by a die
    costs: Costs = field(default_factory=Costs)
    tlb_entries: int = 512

    @property
    def dies(self) -> int:
        return len(self.distances)

    @property
    def cores(self) -> int:
        return self.dies * self.cores_per_die

    def distance(self, first: int, second: int) -> int:
        """Between two dies. Any that the machine lacks lie as far away as its farthest."""
        if max(first, second) < self.dies:
            return self.distances[first][second]
        return self.distances[0][0] if first == second else max(map(max, self.distances))


def _eight_dies(distance: Callable[[int, int], int]) -> Sequence[Sequence[int]]:
    return tuple(tuple(distance(first, second) for second in range(8)) for first in range(8))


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
    hertz=2.13e9,
    cores_per_die=10,
    distances=_eight_dies(_xeon_distance),
    latencies=Latencies(
        load_modified=(109, 289, 400),
        load_shared=(44, 223, 334),
        store_modified=(115, 320, 431),
        store_shared=(116, 318, 428),
        atomic_modified=(120, 324, 430),
        memory=(355, 492, 601),
    ),
    caches=(Cache(32 << 10, 5), Cache(256 << 10, 11), Cache(30 << 20, 44)),
)
OPTERON = Model(
    "Opteron",
    hertz=2.1e9,
    cores_per_die=6,
    distances=_eight_dies(_opteron_distance),
    latencies=Latencies(
        load_modified=(81, 161, 172, 252),
        load_shared=(83, 164, 176, 254),
        store_modified=(83, 172, 191, 273),
        store_shared=(246, 255, 286, 296),
        atomic_modified=(110, 197, 216, 296),
        memory=(136, 237, 247, 327),
    ),
    caches=(Cache(64 << 10, 3), Cache(512 << 10, 15), Cache(6 << 20, 40)),
    costs=Costs(streamed_line=14, tlb_miss=40),
)
MODELS = (XEON, OPTERON)


def save(model: Model, path: Path) -> None:
    members = vars(model) | {
        "latencies": model.latencies._asdict(),
        "caches": [cache._asdict() for cache in model.caches],
        "costs": model.costs._asdict(),
    }
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in members.items())
    try:
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    except OSError as error:
        raise AbelError(f"cannot write the machine file {path}: {error.strerror}") from error


def load(name_or_path: str) -> Model:
    for model in MODELS:
        if name_or_path.lower() == model.name.lower():
            return model
    try:
        return _model(json.loads(Path(name_or_path).read_bytes(), object_pairs_hook=_no_repeats))
    except OSError as error:
        names = ", ".join(model.name.lower() for model in MODELS)
        raise AbelError(
            f"cannot read the machine file {name_or_path}: {error.strerror} (built in: {names})"
        ) from error
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise AbelError(f"the machine file {name_or_path} is not JSON: {error}") from error
    except ValueError as error:
        raise AbelError(f"in the machine file {name_or_path}, {error}") from error


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise ValueError(f"the key {repeated[0]!r} appears twice")
    return dict(pairs)


def _model(value: object) -> Model:
    required = ("name", "hertz", "cores_per_die", "distances", "latencies", "caches")
    members = _object("the top level", value, required, ("costs", "tlb_entries"))
    name = members["name"]
    # The name becomes part of the plots' file names.
    if not isinstance(name, str) or not name.strip() or not name.isprintable() or "/" in name:
        raise ValueError(f"name must be a line of text without a slash, not {json.dumps(name)}")
    latencies = _latencies(members["latencies"])
    costs = _object("costs", members.get("costs", {}), (), Costs._fields)
    return Model(
        name,
        _positive("hertz", members["hertz"]),
        _whole("cores_per_die", members["cores_per_die"], 1, 4096),
        _distances(members["distances"], len(latencies.memory)),
        latencies,
        _caches(members["caches"]),
        Costs(**{key: _positive(f"costs.{key}", cost) for key, cost in costs.items()}),
        _whole("tlb_entries", members.get("tlb_entries", Model.tlb_entries), 8, MOST_TLB_ENTRIES),
    )


def _latencies(value: object) -> Latencies:
    rows = {
        key: tuple(_positive(*item) for item in _items(f"latencies.{key}", row))
        for key, row in _object("latencies", value, Latencies._fields).items()
    }
    for key, row in rows.items():
        if len(row) != len(rows["memory"]):
            raise ValueError(f"latencies.{key} and latencies.memory differ in length")
    return Latencies(**rows)


def _distances(value: object, known: int) -> Sequence[Sequence[int]]:
    rows = tuple(
        tuple(_whole(*item, 0, known - 1) for item in _items(*row))
        for row in _items("distances", value)
    )
    if any(len(row) != len(rows) for row in rows):
        raise ValueError("distances must be square, with a row and a column for each die")
    return rows


def _caches(value: object) -> Sequence[Cache]:
    caches = []
    for place, item in _items("caches", value):
        members = _object(place, item, Cache._fields)
        size = _whole(f"{place}.size", members["size"], SMALLEST_CACHE, LARGEST_CACHE)
        caches.append(Cache(size, _positive(f"{place}.latency", members["latency"])))
    if not 2 <= len(caches) <= MOST_CACHES:
        raise ValueError(f"caches must list 2 to {MOST_CACHES} levels, not {len(caches)}")
    return tuple(caches)


def _object(
    place: str, value: object, required: Collection[str], optional: Collection[str] = ()
) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{place} must be an object")
    known = [*required, *optional]
    if unknown := [key for key in value if key not in known]:
        raise ValueError(f"{place} has the unknown key {unknown[0]!r} (known: {', '.join(known)})")
    if missing := [key for key in required if key not in value]:
        raise ValueError(f"{place} lacks the key {missing[0]!r}")
    return value


def _items(place: str, value: object) -> list[tuple[str, object]]:
    """Each with its own place."""
    if not isinstance(value, list) or not value:
        raise ValueError(f"{place} must be a list that is not empty")
    return [(f"{place}[{index}]", item) for index, item in enumerate(value)]


def _positive(place: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < 1e15:
        raise ValueError(f"{place} must be a positive number, not {json.dumps(value)}")
    return value


def _whole(place: str, value: object, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise ValueError(
            f"{place} must be a whole number from {least} to {most}, not {json.dumps(value)}"
        )
    return value
