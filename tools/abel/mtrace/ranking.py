"""Describes the contended lines of a window, as `abel sharing` prints them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Set
from itertools import groupby
from typing import NamedTuple

from abel.mtrace.program import Frame
from abel.mtrace.sharing import Line, Window

NAMES_SHOWN = 3
PLACES_SHOWN = 3  # of writes, and again of reads


class Place(NamedTuple):
    """Where in the code one kind of access to a line is made."""

    write: bool
    function: str
    source: str
    after_tick: bool


def describe(window: Window, pairs: bool = False, socket_cores: int | None = None) -> Iterator[str]:
    """`socket_cores` is the size of a socket, on a machine that has several."""

    def rate(times: int) -> str:
        return f" ({times / window.operations:,.2f} per operation)" if window.operations else ""

    operations = f"{window.operations:,} operations, " if window.operations else ""
    yield (
        f"{operations}{window.contended:,} contended {'pairs of ' * pairs}lines, "
        f"up to {window.transfers:,} transfers{rate(window.transfers)}"
    )
    for rank, line in enumerate(window.lines, 1):
        names = ", ".join(line.data[:NAMES_SHOWN]) + ", ..." * (len(line.data) > NAMES_SHOWN)
        yield f"\n{rank:3}. {names}{' (false sharing)' * line.false_sharing}"
        far = f", {line.transfers_between(socket_cores):,} between sockets" if socket_cores else ""
        yield f"     up to {line.transfers:,} transfers{rate(line.transfers)}{far}"
        places = _places(line)
        for write, verb in (True, "writes"), (False, "reads"):
            for place, times, cores in [p for p in places if p[0].write == write][:PLACES_SHOWN]:
                where = f"{Frame(place.function, place.source)}{' after a tick' * place.after_tick}"
                yield f"     {times:>9,} {verb:6} in {where}, on {_core_list(cores)}"


def as_json(window: Window, socket_cores: int) -> dict[str, object]:
    return {
        "contended": window.contended,
        "transfers": window.transfers,
        "lines": [
            {
                "data": line.data,
                "transfers": line.transfers,
                "transfers_between_sockets": line.transfers_between(socket_cores),
                "false_sharing": line.false_sharing,
                "accesses": [
                    {**place._asdict(), "times": times, "cores": sorted(cores)}
                    for place, times, cores in _places(line)
                ],
            }
            for line in window.lines
        ],
    }


def _places(line: Line) -> list[tuple[Place, int, Set[int]]]:
    """Each with its number of accesses and their cores, the busiest first."""
    times: Counter[Place] = Counter()
    cores = defaultdict(set)
    for access, count in line.accesses.items():
        place = Place(access.write, access.function, access.source, access.context == "timer")
        times[place] += count
        cores[place].add(access.core)
    return [(place, count, cores[place]) for place, count in times.most_common()]


def _core_list(cores: Set[int]) -> str:
    """Such as "cores 0-3,6"."""
    groups = groupby(enumerate(sorted(cores)), lambda item: item[1] - item[0])
    runs = [[core for _, core in group] for _, group in groups]
    spans = (f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"core{'s' * (len(cores) > 1)} {','.join(spans)}"
