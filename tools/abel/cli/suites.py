"""`abel suites`: other projects' test suites, on Abel and on Linux."""

import argparse
import random
from dataclasses import replace
from fnmatch import fnmatch

from abel import qemu
from abel.base.errors import AbelError
from abel.base.paths import build_directory
from abel.cli import options
from abel.suites.catalog import SUITES


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "suites",
        help="run other projects' test suites on Abel and on Linux",
        description="Run each test on both kernels, print how many of Linux's passes Abel shares, "
        "and write results.csv and misses.csv into build/suites. With --kernel abel, "
        "Linux's outcomes are those of its last run.",
    )
    options.add_selection(parser, SUITES, "SUITE")
    parser.add_argument(
        "--match",
        action="append",
        metavar="PATTERN",
        help="run just the tests whose names match, such as '*/fork/*'; may be repeated",
    )
    parser.add_argument(
        "--sample",
        type=options.positive,
        metavar="N",
        help="run just N of each suite's tests, chosen at random but the same each time",
    )
    parser.set_defaults(handler=_suites)


def _suites(arguments: argparse.Namespace) -> int:
    # Imported here, so that other commands do not wait for rich.
    from abel.report.progress import showing_progress
    from abel.suites import baseline, execute, report

    kernels = [arguments.kernel] if arguments.kernel else qemu.KERNELS
    patterns = arguments.match or ["*"]
    tests = []
    for title in dict.fromkeys(arguments.only or SUITES):
        suite = SUITES[title]()
        names = [name for name in suite.tests if any(fnmatch(name, each) for each in patterns)]
        if arguments.sample:
            random.Random(1).shuffle(names)
            names = sorted(names[: arguments.sample])
        if names:
            suite = replace(suite, files={**suite.files, **suite.files_for(names)})
        outcomes = {}
        with showing_progress(len(names) * len(kernels)) as progress:
            for kernel in kernels if names else ():
                progress.stage(f"{qemu.KERNEL_NAMES[kernel]}: {len(names):,} {title} tests")
                outcomes[kernel] = execute.execute(kernel, suite, names, progress.advance)
        baseline.update(title, outcomes.get("linux", {}))
        outcomes["linux"] = baseline.load(title)
        for name in names:
            known = {kernel: each[name] for kernel, each in outcomes.items() if name in each}
            tests.append(report.Test(title, name, suite.tests[name], known))
    if not tests:
        raise AbelError(f"no test's name matches {' or '.join(patterns)}")
    report.publish(tests, build_directory() / "suites")
    return 0
