"""`abel commuter`: prints commutativity conditions, and runs the tests derived from them.

The handlers import what they need, so that other commands do not wait for Z3 and matplotlib.
"""

import argparse
from pathlib import Path

from abel import qemu
from abel.base.errors import AbelError
from abel.base.paths import build_directory
from abel.cli import options
from abel.commuter import DEFAULT_CPUS, FEWEST_CPUS

NEW_CALLS = (
    *("processes", "signals", "futexes", "locks", "attributes", "duplicates", "events", "timers"),
    *("unix-datagrams", "unix-streams", "udp", "tcp", "system-v", "memory"),
)
SUITE_NAMES = ("posix", "directories", "extensions", "ranges", "syncs", *NEW_CALLS)


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "commuter",
        help="find the calls that commute, and test them for conflicts",
        description="Find the system calls that commute, and test them for conflicts.",
    )
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    run = actions.add_parser(
        "run",
        help="generate the tests, run them under mtrace and write a report",
        description="Generate the tests, run them under mtrace, and write summary.json, heat maps "
        "and report.html into build/commuter, or build/commuter/selection for part of the tests, "
        "another number of CPUs, a cold run or a disk. "
        "The status is 1 if a test is unfinished or gives a result that the model forbids.",
    )
    _add_selection(run)
    run.add_argument("--kernel", choices=qemu.KERNELS, help="leave out the other kernel")
    run.add_argument(
        "--cpus",
        type=options.cpu_count,
        default=DEFAULT_CPUS,
        metavar="N",
        help=f"vCPUs, from {FEWEST_CPUS} (default: %(default)s)",
    )
    run.add_argument(
        "--cold",
        action="store_true",
        help="skip the warm-up, so that the first use of each table and index counts too",
    )
    run.add_argument("--ext4", action="store_true", help="keep the tests' files on a fresh disk")
    run.add_argument(
        "-v", "--verbose", action="store_true", help="print each test that is not conflict-free"
    )
    run.set_defaults(handler=_run)

    tests = actions.add_parser("tests", help="generate the tests and print them")
    _add_selection(tests)
    tests.set_defaults(handler=_tests)

    conditions = actions.add_parser(
        "conditions",
        help="print when some calls commute",
        description="Print the conditions under which two or more calls SIM-commute.",
    )
    conditions.add_argument("calls", nargs="+", metavar="CALL", help="two or more calls")
    conditions.add_argument(
        "--model",
        default="posix",
        metavar="MODEL",
        help=f"{', '.join(SUITE_NAMES)}, rename (the paper's Figure 4), or FILE.py[:CLASS] "
        "(default: %(default)s)",
    )
    conditions.set_defaults(handler=_conditions)


def _add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "only",
        nargs="*",
        metavar="WHAT",
        help="a pair such as open,link, a call with all its partners, or a test's name "
        "(default: everything)",
    )
    parser.add_argument(
        "--suite",
        action="append",
        choices=(*SUITE_NAMES, "new"),
        metavar="SUITE",
        help="leave out the other suites; may be repeated. "
        f"One of {', '.join(SUITE_NAMES)}; or new, for all from {NEW_CALLS[0]} on",
    )


def _suite_names(arguments: argparse.Namespace) -> list[str]:
    chosen = arguments.suite or []
    return [*chosen, *NEW_CALLS] if "new" in chosen else chosen


def _run(arguments: argparse.Namespace) -> int:
    from abel.commuter import guest, results, selection
    from abel.commuter.report import publish, terminal

    if arguments.cpus < FEWEST_CPUS:
        raise AbelError(f"the tests need {FEWEST_CPUS} CPUs: one for each call, and one to set up")
    cells = selection.generate(arguments.only, _suite_names(arguments))
    kernels = [arguments.kernel] if arguments.kernel else qemu.KERNELS
    setting = guest.Setting(arguments.cpus, arguments.cold, arguments.ext4)
    outcome = results.measure(cells, kernels, setting)
    is_whole = not (arguments.only or arguments.suite) and outcome.setting == guest.STANDARD
    directory = build_directory() / ("commuter" if is_whole else "commuter/selection")
    publish(outcome, directory)
    terminal.show(outcome, arguments.verbose)
    print(f"\nAll figures are counted under emulation, {outcome.setting}.")
    print(f"The report is {directory / 'report.html'}")
    return 0 if outcome.is_sound() else 1


def _tests(arguments: argparse.Namespace) -> int:
    from abel.commuter import selection

    cells = selection.generate(arguments.only, _suite_names(arguments))
    for cell in cells:
        for test in cell.tests:
            print(f"# {cell.suite.name}: {test.name}", *test.listing(), "", sep="\n")
        for reason in cell.undecided:
            print(f"# {cell.suite.name}: {','.join(cell.pair)}: undecided: {reason}\n")
    return int(any(cell.undecided for cell in cells))


def _conditions(arguments: argparse.Namespace) -> int:
    from abel.commuter import conditions, mistakes, suites, wording
    from abel.commuter.models.rename import Rename

    if len(arguments.calls) < 2:
        raise AbelError("it takes two or more calls to commute: name another, or the same again")
    built_in = {name: suite.model for name, suite in suites.SUITES.items()} | {"rename": Rename}
    file, _, name = arguments.model.partition(":")
    model = built_in.get(arguments.model) or mistakes.load(Path(file), name or None)
    found = conditions.conditions(model, arguments.calls)
    print(wording.describe(model, arguments.calls, found))
    return int(bool(found.undecided))
