"""`abel figures`: measures what the manual quotes, and rewrites its tables and pictures."""

import argparse
import sys

from abel.base.errors import AbelError
from abel.base.paths import ROOT, build_directory
from abel.cli import options


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "figures",
        help="measure the manual's figures, and rewrite its tables",
        description="Take each measurement that docs/figures still lacks, and rewrite the tables "
        "and pictures of the README and the manual. A run that is interrupted goes on from there "
        "the next time. Nothing else should run on the host meanwhile.",
    )
    parser.add_argument(
        "parts",
        nargs="*",
        metavar="PART",
        help="a measurement, or the first words of several, such as commuter (default: all)",
    )
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--afresh", action="store_true", help="drop the measurements of another kernel or host")
    mode("--again", action="store_true", help="repeat measurements that have been taken")
    mode("--list", action="store_true", help="name the measurements, and take none")
    mode("--rewrite", action="store_true", help="rewrite the pages, and measure nothing")
    parser.set_defaults(handler=_figures)


def _figures(arguments: argparse.Namespace) -> int:
    # Imported here, so that other commands do not wait for Z3 and matplotlib.
    from abel.figures import pages, schedule
    from abel.figures.catalog import MEASUREMENTS
    from abel.figures.store import Store, present_conditions

    if arguments.rewrite and arguments.parts:
        raise AbelError("--rewrite takes no parts: it rewrites every page")
    if not (ROOT / "docs").is_dir():
        raise AbelError("the figures belong to the manual, so this needs a checkout of Abel")
    store, names = Store(ROOT / "docs/figures"), schedule.select(arguments.parts)
    if arguments.list:
        taken = store.provenance()["measurements"]
        for name in names:
            print(f"{name:30}{'took {seconds:,} s'.format(**taken[name]) if name in taken else ''}")
        return 0

    failures = 0
    try:
        if not arguments.rewrite:
            conditions = present_conditions(ROOT)
            store.begin(conditions, afresh=arguments.afresh)
            taken = {} if arguments.again else store.provenance()["measurements"]
            names = [name for name in names if name not in taken]
            logs = build_directory() / "figures"
            print(f"Taking {len(names)} measurements. Their logs are in {logs}", flush=True)
            for name, data, failure, seconds in schedule.take(names, logs):
                if present_conditions(ROOT)["trees"] != conditions["trees"]:
                    raise AbelError("the kernel has changed during the run")
                if failure:
                    print(f"{name} failed: {failure}", file=sys.stderr)
                    failures += 1
                else:
                    store.add(name, MEASUREMENTS[name], data, conditions["commit"], seconds)
                    print(f"{name} took {seconds:,.0f} s", flush=True)
    finally:
        for page in pages.publish(ROOT, store.data):
            print(f"Rewrote {page.relative_to(ROOT)}")
    return int(failures > 0)
