"""--skip and --duration, for the commands that trace a program."""

import argparse

from abel.mtrace.span import Span

# As user/lib/arguments.c has them.
SHORTEST, LONGEST = 0.001, 86400


def _length(text: str) -> float:
    try:
        if SHORTEST <= float(text) <= LONGEST:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(
        f"{text!r} is not a number of seconds from {SHORTEST} to {LONGEST}"
    )


def _delay(text: str) -> float:
    return 0 if "0" in text and not text.strip("0.") else _length(text)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--skip",
        type=_delay,
        default=0,
        metavar="SECONDS",
        help="leave out this much of the command's start, by the guest's clock, on which a second "
        "is a billion instructions of all cores together",
    )
    parser.add_argument(
        "--duration",
        type=_length,
        metavar="SECONDS",
        help="trace for this long by the guest's clock, and then end the command",
    )


def chosen(arguments: argparse.Namespace) -> Span:
    return Span(arguments.skip, arguments.duration)
