"""The README's table, which repeats a few figures of the other parts."""

from abel import qemu
from abel.bench.ops.catalog import BASIC
from abel.figures.catalog import Lines, block
from abel.figures.parts import applications, commuter, host_and_guest, operations, scaling
from abel.figures.results import Results
from abel.report.markdown import cell, mean, ratio, table

CURVES = {
    "[statbench](docs/scale.md#results)": ("calls", "statbench fstatx"),
    "openbench": ("calls", "openbench anyfd"),
    "mailbench": ("mail", "mailbench commutative"),
    "[short TCP connections](docs/network.md#on-80-cores), with no device": (
        *("network", "netbench connect"),
    ),
    "[mail with `fsync`](docs/disks.md#durable-mail-on-many-cores), on ext4": (
        *("durable", "mailbench durable"),
    ),
}


@block("headline-scaling")
def _speedups(results: Results) -> Lines:
    rows = (
        [
            title,
            *(ratio(scaling.speedup(each[name])) for each in results.of_both(f"scaling-{group}")),
        ]
        for title, (group, name) in CURVES.items()
    )
    return table(
        ["Modelled speed-up from 10 to 80 cores, where 8 is perfect"], ["Abel", "Linux"], rows
    )


@block("headline-commuter")
def _scores(results: Results) -> Lines:
    def row(title: str, group: str) -> list[str]:
        runs = results.of_both(f"commuter-{group}")
        return [title, *(commuter.share(each, commuter.GROUPS[group], "paper") for each in runs)]

    cold = commuter.share(results["commuter-cold-abel"], ["posix"], "paper")
    rows = [
        row("the paper's 18 calls, after a warm-up", "posix"),
        ["the same, with no warm-up", cold, ""],
        row("57 more calls, after a warm-up", "new"),
    ]
    kernels = [
        f"{qemu.KERNEL_NAMES[kernel]}, {setting.cpus} CPUs"
        for kernel, setting in commuter.SETTINGS.items()
    ]
    return table(["Tests without a conflict, counted"], kernels, rows)


@block("headline-costs")
def _costs(results: Results) -> Lines:
    gains = operations.instruction_gains(results), operations.time_gains(results)
    abel, linux = (
        results["benchmarks"][kernel]["mailbench commutative"] for kernel in qemu.KERNELS
    )
    rows = {
        f"[{len(BASIC)} single operations](docs/benchmarks.md), geometric mean": [
            1 / mean(map(gain, BASIC)) for gain in gains
        ],
        "delivering one mail": [abel[key] / linux[key] for key in ("instructions", "microseconds")],
        "[nine applications](docs/applications.md), mean; instructions of the kernel alone": [
            *map(applications.mean_ratio, applications.costs(results).values())
        ],
    }
    return table(
        ["Abel's cost as a share of Linux's, on one CPU"],
        ["Instructions, counted", "Time, under emulation"],
        ([title, *map(ratio, figures)] for title, figures in rows.items()),
    )


@block("headline-error")
def _error(results: Results) -> Lines:
    every, sharing = (
        cell(host_and_guest.median_error(results, only_sharing=only), ".0%")
        for only in (False, True)
    )
    yield (
        f"On two real cores, the model's median error in a speed-up is {every}, and {sharing} "
        "among workloads that share lines."
    )
