"""`abel scale`: throughput on up to 80 cores, modelled from traces of both kernels."""

import argparse

from abel import qemu
from abel.base.paths import build_directory
from abel.cli import options
from abel.scale.plan import CORE_COUNTS, QUICK_CORE_COUNTS, WORKLOADS


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "scale",
        help="model the benchmarks on 1 to 80 cores",
        description="Trace the benchmarks at each number of cores, replay the traces through a "
        "model of two machines' caches, and write results.csv and plots into build/scale.",
    )
    parser.add_argument("--quick", action="store_true", help="trace only 1, 10 and 80 cores")
    options.add_selection(
        parser, (name for each in WORKLOADS for name in each.names), "BENCHMARK[:MODE]"
    )
    parser.set_defaults(handler=_scale)


def _scale(arguments: argparse.Namespace) -> int:
    # Imported here, so that other commands do not wait for matplotlib.
    from abel.scale import predict, report

    workloads = [
        each for each in WORKLOADS if not arguments.only or set(each.names) & set(arguments.only)
    ]
    kernels = [arguments.kernel] if arguments.kernel else qemu.KERNELS
    cores = QUICK_CORE_COUNTS if arguments.quick else CORE_COUNTS
    report.publish(predict.predict(kernels, workloads, cores), build_directory() / "scale")
    return 0
