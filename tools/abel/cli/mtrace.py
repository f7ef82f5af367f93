"""`abel profile` and `abel sharing`: one command in a fresh machine, under the plugin."""

import argparse
import json
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, TypeVar

from abel import qemu
from abel.base.errors import AbelError
from abel.cli import options, span
from abel.mtrace.span import WHOLE

if TYPE_CHECKING:
    from abel.mtrace import count, session, sharing

Window = TypeVar("Window", "count.Window", "sharing.Window")

TRACED_TIMEOUT = 600
LINE_SIZE = 64
LONGEST_TITLE = 60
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
    profile.add_argument(
        "--hidden",
        action="store_true",
        help="also count TLB flushes, CR3 and MSR writes, IPIs and cache lines (slower)",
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
    sharing.add_argument(
        "--line-size",
        type=int,
        choices=[LINE_SIZE, 2 * LINE_SIZE],
        default=LINE_SIZE,
        help="128 counts each aligned pair of lines as one, as a processor that fetches both "
        "would feel them (default: %(default)s)",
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
    options.add_sockets_option(parser)
    span.add_options(parser)
    parser.add_argument(
        "--timeout",
        type=options.seconds,
        default=TRACED_TIMEOUT,
        metavar="SECONDS",
        help="stop after this much of the host's time, boot included, and report what was seen "
        "(default: %(default)s)",
    )
    parser.add_argument(
        "--top",
        type=options.positive,
        default=rows,
        metavar="N",
        help="list this many (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object instead")
    options.add_command(parser)
    return parser


def _machine(arguments: argparse.Namespace) -> qemu.Machine:
    machine = options.machine_from(arguments)
    return replace(machine, timeout=arguments.timeout, sockets=arguments.sockets)


def _needs_short_turns(arguments: argparse.Namespace) -> bool:
    return arguments.cpus > 1 and span.chosen(arguments) != WHOLE


def _pass_on(data: bytes) -> None:
    sys.stderr.buffer.write(data)
    sys.stderr.buffer.flush()


def _title(heading: "session.Heading", command: str) -> str:
    """A window that the program has not named goes by the command."""
    short = command if len(command) <= LONGEST_TITLE else command[: LONGEST_TITLE - 3] + "..."
    name = "".join(letter if letter.isprintable() else " " for letter in heading.name or short)
    return name + ", clipped" * heading.clipped + ", unfinished" * (not heading.finished)


def _report(
    arguments: argparse.Namespace,
    trace: "session.Trace[Window]",
    describe: Callable[[Window], Iterable[str]],
    as_json: Callable[[Window], Mapping[str, object]],
    settings: Mapping[str, object],
) -> int:
    """Prints the windows, even of a guest that then hung or panicked. Returns the exit status."""
    command = options.command_from(arguments)
    if arguments.json:
        document = {
            "command": command,
            "kernel": options.kernel_from(arguments),
            "cpus": arguments.cpus,
            "sockets": arguments.sockets,
            **asdict(span.chosen(arguments)),
            **settings,
            "status": trace.result and trace.result.status,
            "error": trace.error and str(trace.error),
            "windows": [
                {
                    **asdict(window.heading),
                    "name": window.heading.name or shlex.join(command),
                    "operations": window.operations,
                    **as_json(window),
                }
                for window in trace.windows
            ],
        }
        print(json.dumps(document, indent=2))
    else:
        for number, window in enumerate(trace.windows, 1):
            print(f"\nWindow {number} ({_title(window.heading, shlex.join(command))}): ", end="")
            print(*describe(window), sep="\n")
    sys.stdout.flush()
    status = trace.completed().status
    try:
        span.chosen(arguments).require(trace.windows)
    except AbelError as error:
        if status == 0:
            raise
        print(f"abel: {error}", file=sys.stderr)  # its own failure is the status to pass on
    return status


def _profile(arguments: argparse.Namespace) -> int:
    # Imported here, so that other commands do not wait for the ELF reader.
    from abel.mtrace import count, profile, program, session

    machine = _machine(arguments)
    command, files = options.command_from(arguments), options.files_from(arguments)
    kernel = program.kernel_program(machine)
    trace = count.trace(
        machine,
        session.whole_command(machine.kernel, command, span.chosen(arguments)),
        files,
        _pass_on,
        _pass_on,
        with_sites=True,
        with_hidden=arguments.hidden,
        late_start=True,
        short_turns=_needs_short_turns(arguments),
    )
    return _report(
        arguments,
        trace,
        lambda window: profile.describe(window, kernel, arguments.by, arguments.top),
        lambda window: profile.as_json(window, kernel, arguments.by, arguments.top),
        {"by": arguments.by},
    )


def _sharing(arguments: argparse.Namespace) -> int:
    from abel.mtrace import images, ranking, session, sharing

    machine = _machine(arguments)
    command, files = options.command_from(arguments), options.files_from(arguments)
    pairs = arguments.line_size > LINE_SIZE
    socket_cores = machine.cpus // machine.sockets
    trace = sharing.trace(
        machine,
        session.whole_command(machine.kernel, command, span.chosen(arguments)),
        files,
        on_output=_pass_on,
        images=images.images_in(files),
        most_lines=arguments.top,
        kernel_only=arguments.kernel_only,
        late_start=True,
        short_turns=_needs_short_turns(arguments),
        pairs=pairs,
    )
    return _report(
        arguments,
        trace,
        lambda window: ranking.describe(
            window, pairs, socket_cores if machine.sockets > 1 else None
        ),
        lambda window: ranking.as_json(window, socket_cores),
        {"line_size": arguments.line_size, "kernel_only": arguments.kernel_only},
    )
