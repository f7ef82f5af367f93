"""The paper's benchmarks on one core, and the time to boot."""

from dataclasses import replace

from abel import qemu
from abel.bench import measure
from abel.bench.plan import BENCHMARKS, CALLS, DISK, FULL
from abel.figures.catalog import Data, Lines, block, measurement
from abel.figures.results import Results
from abel.report.markdown import beside, cell, table

SHOWN = tuple(name for name in BENCHMARKS if name not in (CALLS, DISK))


@measurement("benchmarks", is_timed=True)
def _one_core() -> Data:
    found = measure.measure(replace(FULL, benchmarks=SHOWN, has_durable_mail=False))
    return {
        kernel: {
            "boot_seconds": found.boot_seconds[kernel],
            **{
                f"{case.benchmark} {case.mode}": {
                    "instructions": figures.instructions_per_op,
                    "locked": figures.locked_per_op,
                    "microseconds": 1e6 / figures.ops_per_sec,
                }
                for case, figures in found.figures[kernel].items()
            },
        }
        for kernel in qemu.KERNELS
    }


@block("benchmarks")
def _costs(results: Results) -> Lines:
    abel, linux = (results["benchmarks"][kernel] for kernel in qemu.KERNELS)
    return table(
        ["Benchmark"],
        [
            "Instructions: Abel",
            "Linux",
            "Ratio",
            "Locked: Abel",
            "Linux",
            "µs: Abel",
            "Linux",
            "Ratio",
        ],
        (
            [
                name,
                *beside(abel[name]["instructions"], linux[name]["instructions"]),
                *(cell(each[name]["locked"]) for each in (abel, linux)),
                *beside(abel[name]["microseconds"], linux[name]["microseconds"], ",.2f"),
            ]
            for name in (f"{each} {mode}" for each in SHOWN for mode in BENCHMARKS[each])
        ),
    )


@block("boot")
def _boot(results: Results) -> Lines:
    both = [results["benchmarks"][kernel]["boot_seconds"] for kernel in qemu.KERNELS]
    rows = ([f"{n} vCPUs", *(cell(each[n], ".2f") for each in both)] for n in FULL.boot_cpus)
    return table(["Seconds to boot"], ["Abel", "Linux"], rows)
