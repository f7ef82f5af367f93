"""`abel bench`: the same benchmark binaries on Abel and on Linux."""

import argparse
from dataclasses import replace

from abel import qemu
from abel.base.paths import build_directory
from abel.bench.plan import BENCHMARKS, FULL, QUICK, core_counts
from abel.cli import options


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "bench",
        help="run the benchmarks on Abel and on Linux",
        description="Count and time the benchmarks on both kernels, print a table, and write "
        "results.csv and plots into build/bench.",
    )
    parser.add_argument("--quick", action="store_true", help="take about a minute")
    parser.add_argument(
        "--cpus",
        type=options.cpu_count,
        default=min(qemu.host_cores(), qemu.MAXIMUM_CPUS),
        metavar="N",
        help="the most vCPUs to use (default: the host's cores, %(default)s)",
    )
    parser.add_argument(
        "--only",
        action="append",
        choices=BENCHMARKS,
        metavar="BENCHMARK",
        help="run just this one of %(choices)s; may be repeated",
    )
    options.add_kvm_option(parser)
    parser.set_defaults(handler=_bench)


def _bench(arguments: argparse.Namespace) -> int:
    # Imported here, so that other commands do not wait for matplotlib.
    from abel.bench import measure, report

    plan = QUICK if arguments.quick else FULL
    plan = replace(plan, cores=core_counts(arguments.cpus, arguments.quick), kvm=arguments.kvm)
    if arguments.only:
        plan = replace(plan, benchmarks=tuple(dict.fromkeys(arguments.only)), boot_cpus=())
    report.publish(measure.measure(plan), plan, build_directory() / "bench")
    return 0
