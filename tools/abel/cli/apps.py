"""`abel apps`: unmodified applications from Debian, on Abel and on Linux."""

import argparse
import sys

from abel import qemu
from abel.apps.catalog import APPLICATIONS
from abel.base.paths import build_directory
from abel.cli import options

CHECKED_CPUS = (1, 2, 8)


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "apps",
        help="run real applications on Abel and on Linux",
        description="Time, count and trace each application on both kernels, check its result, "
        "and write results.csv, contention.txt and plots into build/apps.",
    )
    parser.add_argument("--quick", action="store_true", help="do an eighth of the work")
    options.add_selection(parser, APPLICATIONS, "APPLICATION")
    parser.add_argument(
        "--check",
        type=options.positive,
        metavar="N",
        help="measure nothing, but check the result of N runs on each of 1, 2 and 8 vCPUs",
    )
    parser.set_defaults(handler=_apps)


def _apps(arguments: argparse.Namespace) -> int:
    # Imported here, so that other commands do not wait for matplotlib.
    from abel.apps import measure, report

    chosen = [APPLICATIONS[name] for name in dict.fromkeys(arguments.only or APPLICATIONS)]
    kernels = [arguments.kernel] if arguments.kernel else qemu.KERNELS
    if arguments.check:
        cases = [
            measure.Case(kernel, application, cpus, arguments.quick)
            for kernel in kernels
            for application in chosen
            for cpus in CHECKED_CPUS
        ] * arguments.check
        failures = measure.check(cases)
        print(f"{len(cases) - len(failures)} of {len(cases)} runs gave the right result.")
    else:
        results = measure.measure(kernels, chosen, arguments.quick)
        report.publish(results, build_directory() / "apps")
        failures = results.failures
    for failure in failures:
        print(f"\n{failure}", file=sys.stderr)
    return int(bool(failures))
