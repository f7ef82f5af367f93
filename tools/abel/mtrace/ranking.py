"""Describes the contended lines of a window, as `abel sharing` prints them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Set
from itertools import groupby

from abel.mtrace.sharing import Line, Window

NAMES_SHOWN = 3
PLACES_SHOWN = 3  # of writes, and again of reads


def describe(window: Window) -> Iterator[str]:
    def rate(times: int) -> str:
        return f" ({times / window.operations:,.2f} per operation)" if window.operations else ""

    operations = f"{window.operations:,} operations, " if window.operations else ""
    yield (
        f"{operations}{window.contended:,} contended lines, "
        f"up to {window.transfers:,} transfers{rate(window.transfers)}"
    )
    for rank, line in enumerate(window.lines, 1):
        names = ", ".join(line.data[:NAMES_SHOWN]) + ", ..." * (len(line.data) > NAMES_SHOWN)
        yield f"\n{rank:3}. {names}{' (false sharing)' * line.false_sharing}"
        yield f"     up to {line.transfers:,} transfers{rate(line.transfers)}"
        yield from _places(line, write=True)
        yield from _places(line, write=False)


def _places(line: Line, write: bool) -> Iterator[str]:
    times: Counter[str] = Counter()
    cores = defaultdict(set)
    for access, count in line.accesses.items():
        if access.write == write:
            place = access.place + " after a tick" * (access.context == "timer")
            times[place] += count
            cores[place].add(access.core)
    verb = "writes" if write else "reads"
    for place, count in times.most_common(PLACES_SHOWN):
        yield f"     {count:>9,} {verb:6} in {place}, on {_core_list(cores[place])}"


def _core_list(cores: Set[int]) -> str:
    """Such as "cores 0-3,6"."""
    groups = groupby(enumerate(sorted(cores)), lambda item: item[1] - item[0])
    runs = [[core for _, core in group] for _, group in groups]
    spans = (f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"core{'s' * (len(cores) > 1)} {','.join(spans)}"
