"""Single operations: their counts, their times, their growth and their memory."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from abel import qemu
from abel.bench import measure
from abel.bench.ops import costs, growth, hidden, memory, runs
from abel.bench.ops.catalog import BASIC, BASIC_FAMILIES, FACILITIES, FAMILY_OF, LARGEST
from abel.figures.catalog import Data, Lines, block, measurement, on_each_kernel
from abel.figures.commands import rows_of
from abel.figures.results import Results
from abel.mtrace.count import HIDDEN_NAMES
from abel.report.markdown import beside, cell, mean, ratio, table
from abel.report.progress import showing_progress

COMMON = {
    "getppid": "a trivial call",
    "fstat": "fstat",
    "open:1": "open + close",
    "link": "link + unlink",
    "create": "create + close + unlink",
    "rename": "rename",
    "pread:1": "pread, 1 byte",
    "pipe:1": "pipe write + read, 1 byte",
    "mmap": "mmap + touch + munmap, 1 page",
    "fault-threaded:4K": "the same, with threads",
    "futex-threads": "a futex round trip",
    "kill": "kill + a handler",
    "thread": "pthread_create + join",
    "fork": "fork + exit + wait",
    "spawn": "posix_spawn + wait",
}
LOOPBACK = {
    "tcp:1": "a TCP write and read of 1 byte",
    "tcp:32K": "the same, of 32 KiB",
    "tcp-connect": "connect, accept and close both ends",
    "udp:100": "a UDP write and read of 100 bytes",
    "tcp-echo": "a TCP round trip between two processes",
}
BATCHES = {
    "preads:32": "32 calls of `pread`",
    "ring-nop:32": "32 entries that do nothing",
    "ring-read:1": "one read",
    "ring-read:32": "32 reads",
    "ring-write:32": "32 writes",
    "ring-link": "a write, and a read linked to it",
    "ring-recv": "a `recv` that waits, and the `send` that ends it",
    "ring-cancel": "a poll and its cancellation",
    "aio-read:1": "`io_submit` and `io_getevents`, one read",
    "aio-read:32": "the same, 32 reads",
}
JOBS = {
    "many-names": "create, list and unlink, for each name",
    "many-mappings": "map, touch and unmap, for each mapping",
    "mmap-among": "map, touch and unmap twice, among mappings",
    "many-descriptors": "open and close, for each descriptor",
    "dup-among": "dup + close, among descriptors",
    "many-threads": "start and join, for each thread",
    "thread-among": "one more thread, among threads",
    "kill-among": "kill + a handler, among threads",
    "futex-among": "FUTEX_WAKE, among threads",
    "many-processes": "fork, kill and wait, for each process",
    "fork-among": "one more process, among children",
    "many-watches": "open, watch and close, for each descriptor",
    "epoll-event": "serve an event, in a set",
    "epoll-ctl": "delete + add, in a set",
    "many-file-pages": "write, read and truncate, for each page of a file",
    "reserve": "mmap + munmap of N untouched bytes",
    "protect-empty": "mprotect twice, of N untouched bytes",
    "commit": "use one page of a reservation of N bytes",
}


def _counts(kernel: qemu.Kernel, cpus: int = 1, names: Sequence[str] = (*FAMILY_OF,)) -> Data:
    with showing_progress(len(names)) as progress:
        counts = runs.count(runs.machine(kernel, cpus), names, progress)
    return {name: count._asdict() for name, count in counts.items()}


def _hidden(kernel: qemu.Kernel) -> Data:
    with showing_progress(len(BASIC)) as progress:
        found = measure.count_hidden(runs.machine(kernel), runs.windows(BASIC), progress)
    return {case.mode: each._asdict() for case, each in found.items()}


def _memory(kernel: qemu.Kernel) -> Data:
    with showing_progress(2) as progress:
        return memory.footprints(kernel, progress)


on_each_kernel("operations-counts", _counts)
on_each_kernel("operations-hidden", _hidden)
on_each_kernel("operations-memory", _memory)
measurement("operations-cpus")(lambda: _counts("abel", growth.MANY_CPUS, BASIC))


@measurement("operations-growth")
def _growth() -> Data:
    with tempfile.TemporaryDirectory() as folder:
        growth.with_size([], Path(folder))
        rows = rows_of(Path(folder, "growth.csv"))
    return {row.pop("mode"): {key: float(row[key]) for key in row} for row in rows}


@measurement("operations-times", is_timed=True)
def _times() -> Data:
    times = costs.time(BASIC, kvm=False)
    return {name: {kernel: times[kernel][name] for kernel in qemu.KERNELS} for name in BASIC}


def instruction_gains(results: Results) -> Callable[[str], float]:
    abel, linux = results.of_both("operations-counts")
    return lambda name: linux[name]["instructions"] / abel[name]["instructions"]


def time_gains(results: Results) -> Callable[[str], float]:
    times = results["operations-times"]
    return lambda name: times[name]["linux"] / times[name]["abel"]


def _summary(names: Sequence[str], gain: Callable[[str], float]) -> list[str]:
    worst = min(names, key=gain)
    return [ratio(mean(map(gain, names))), ratio(gain(worst)) + f" (`{worst}`)" * (gain(worst) > 0)]


@block("operation-families")
def _families(results: Results) -> Lines:
    groups = {family: names.split() for family, names in BASIC_FAMILIES.items()} | {
        "**all**": BASIC
    }
    gains = instruction_gains(results), time_gains(results)
    return table(
        ["Family"],
        ["Operations", "Instructions: mean", "Worst", "Time: mean", "Worst"],
        (
            [family, str(len(names)), *(each for gain in gains for each in _summary(names, gain))]
            for family, names in groups.items()
        ),
    )


@block("facilities")
def _facilities(results: Results) -> Lines:
    gain = instruction_gains(results)
    return table(
        ["Facility"],
        ["Operations", "Instructions: mean", "Worst"],
        (
            [family, str(len(names.split())), *_summary(names.split(), gain)]
            for family, names in FACILITIES.items()
        ),
    )


def _chosen(operations: dict[str, str]) -> Callable[[Results], Lines]:
    def lines(results: Results) -> Lines:
        abel, linux = results.of_both("operations-counts")
        return table(
            ["Operation", "Mode"],
            ["Instructions: Abel", "Linux", "Ratio", "Locked: Abel", "Linux"],
            (
                [
                    *(text, f"`{name}`"),
                    *beside(abel[name]["instructions"], linux[name]["instructions"]),
                    *(cell(each[name]["locked"]) for each in (abel, linux)),
                ]
                for name, text in operations.items()
            ),
        )

    return lines


block("common-operations")(_chosen(COMMON))
block("loopback")(_chosen(LOOPBACK))
block("batches")(_chosen(BATCHES))


@block("hidden")
def _more_than_linux(results: Results) -> Lines:
    both = results.of_both("operations-hidden")
    rows = []
    for name in BASIC:
        for event in hidden.EVENTS:
            abel, linux = (round(float(each[name][event]), hidden.EVENT_DECIMALS) for each in both)
            if abel > linux:
                rows.append([f"`{name}`", HIDDEN_NAMES[event], f"{abel:g}", f"{linux:g}"])
    return table(["Operation", "Has more"], ["Abel", "Linux"], rows)


@block("growth")
def _with_size(results: Results) -> Lines:
    found = results["operations-growth"]
    return table(
        ["Job"],
        ["N", "At N / 10", "At N"],
        (
            [JOBS[mode], cell(size), cell(found[mode]["at_a_tenth"]), cell(found[mode]["at_n"])]
            for mode, size in LARGEST.items()
        ),
    )


@block("growth-with-cpus")
def _with_cpus(results: Results) -> Lines:
    one, many = results["operations-counts-abel"], results["operations-cpus"]
    rises = {name: many[name]["instructions"] / one[name]["instructions"] for name in BASIC}
    rows = [["the geometric mean", cell(mean(rises.values()) - 1, "+.1%")]]
    for name in sorted(many, key=rises.__getitem__, reverse=True)[:3]:
        rows.append([f"`{name}`", cell(rises[name] - 1, "+.1%")])
    return table(["Instructions of"], [f"On {growth.MANY_CPUS} CPUs, against one"], rows)


@block("memory")
def _footprints(results: Results) -> Lines:
    abel, linux = results.of_both("operations-memory")
    rows = ([thing, *beside(abel[thing], linux[thing])] for thing in abel or linux)
    return table(["Bytes for"], ["Abel", "Linux", "Ratio"], rows)
