"""The `abel` command.

Each sub-command is a module whose `register(subparsers)` adds a parser and sets its `handler`
default to a function from the parsed arguments to the exit status.
"""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from abel.base.errors import AbelError

COMMANDS = [
    "run",
    "shell",
    "disk",
    "gdb",
    "flamegraph",
    "image",
    "bench",
    "ops",
    "plot",
    "mtrace",
    "commuter",
    "scale",
    "calibrate",
    "fuzz",
    "crash",
    "apps",
    "suites",
    "figures",
]

# As in env, timeout and docker: apart from the statuses that a guest's command is likely to have.
FAILURE_STATUS = 125


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="abel", description="Run, measure and analyse the Abel kernel beside Linux."
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        importlib.import_module(f"{__name__}.{name}").register(subparsers)
    return parser


def _open_closed_streams() -> None:
    """Or else files of ours would get their descriptors, which mean something else to a child."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open("r+"))  # noqa: SIM115


def main(argv: Sequence[str] | None = None) -> int:
    _open_closed_streams()
    arguments = build_parser().parse_args(argv)
    # Unwind on these too, so that no QEMU and no temporary file outlives us.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        status: int = arguments.handler(arguments)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (AbelError, OSError) as error:
        print(f"abel: {error}", file=sys.stderr)
        return FAILURE_STATUS
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status
