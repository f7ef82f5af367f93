"""`abel profile` and `abel sharing`: one command in a fresh machine, under the plugin."""

import argparse
import sys
from collections.abc import Iterable
from dataclasses import replace

from abel import qemu
from abel.cli import options

TRACED_TIMEOUT = 600
EPILOGUE = (
    "A program that marks windows, as the benchmarks do, gets a report for each. The command's own "
    "output goes to standard error, and its exit status is passed on."
)


def register(subparsers: options.Subparsers) -> None:
    profile = _add_parser(
        subparsers, "profile", "count a command's instructions by kernel function", cpus=1, rows=30
    )
    profile.add_argument(
        "--by",
        choices=["function", "inlined", "line"],
        default="function",
        help="add up by function; by function and what was inlined into it; or by source line "
        "(default: %(default)s)",
    )
    profile.set_defaults(handler=_profile)
    sharing = _add_parser(
        subparsers,
        "sharing",
        "rank the cache lines that a command's cores contend for",
        cpus=4,
        rows=10,
    )
    sharing.add_argument(
        "--kernel-only", action="store_true", help="ignore user code's accesses, which is faster"
    )
    sharing.set_defaults(handler=_sharing)


def _add_parser(
    subparsers: options.Subparsers, name: str, purpose: str, cpus: int, rows: int
) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        name,
        help=purpose,
        description=f"{purpose.capitalize()}. {EPILOGUE}",
        usage="%(prog)s [options] -- COMMAND [ARGUMENT ...]",
    )
    options.add_machine_options(parser, cpus)
    parser.add_argument(
        "--timeout",
        type=options.seconds,
        default=TRACED_TIMEOUT,
        metavar="SECONDS",
        help="give up after this long, boot included (default: %(default)s)",
    )
    parser.add_argument(
        "--top",
        type=options.positive,
        default=rows,
        metavar="N",
        help="list this many (default: %(default)s)",
    )
    options.add_command(parser)
    return parser


def _machine(arguments: argparse.Namespace) -> qemu.Machine:
    return replace(options.machine_from(arguments), timeout=arguments.timeout)


def _pass_on(data: bytes) -> None:
    sys.stderr.buffer.write(data)
    sys.stderr.buffer.flush()


def _print_reports(reports: Iterable[Iterable[str]]) -> None:
    for number, lines in enumerate(reports, 1):
        print(f"\nWindow {number}: ", end="")
        print(*lines, sep="\n")


def _profile(arguments: argparse.Namespace) -> int:
    # Imported here, so that other commands do not wait for the ELF reader.
    from abel.mtrace import count, profile, program, session

    machine = _machine(arguments)
    command = session.whole_command(machine.kernel, options.command_from(arguments))
    files = options.files_from(arguments)
    kernel = program.kernel_program(machine.kernel)
    result, windows = count.run(
        machine, command, files, _pass_on, _pass_on, with_sites=True, late_start=True
    )
    _print_reports(profile.describe(w, kernel, arguments.by, arguments.top) for w in windows)
    return result.status


def _sharing(arguments: argparse.Namespace) -> int:
    from abel.mtrace import program, ranking, session, sharing

    machine = _machine(arguments)
    command, files = options.command_from(arguments), options.files_from(arguments)
    result, windows = sharing.run(
        machine,
        session.whole_command(machine.kernel, command),
        files,
        on_output=_pass_on,
        user_program=program.guest_program(command[0], files),
        most_lines=arguments.top,
        kernel_only=arguments.kernel_only,
        late_start=True,
    )
    _print_reports(map(ranking.describe, windows))
    return result.status
