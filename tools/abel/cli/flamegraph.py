"""`abel flamegraph`: draws the samples that `kstat profile` printed."""

import argparse
import sys
from pathlib import Path

from abel.base.paths import build_directory
from abel.cli import options
from abel.debug import flamegraph


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "flamegraph",
        help="draw the samples of the guest's `kstat profile`",
        description="Draw a flame graph from the last profile in a log.",
        epilog="For example: abel run -- kstat profile mailbench | abel flamegraph",
    )
    parser.add_argument(
        "log", type=Path, nargs="?", metavar="FILE", help="any log; default: standard input"
    )
    parser.add_argument("--output", type=Path, metavar="SVG", help="default: build/flamegraph.svg")
    parser.set_defaults(handler=_draw)


def _draw(arguments: argparse.Namespace) -> int:
    root, is_whole = flamegraph.parse(
        arguments.log.read_bytes() if arguments.log else sys.stdin.buffer.read()
    )
    if not is_whole:
        print("abel: the profile is cut short, so some stacks are missing", file=sys.stderr)
    output = arguments.output or build_directory() / "flamegraph.svg"
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(flamegraph.svg(root), encoding="utf-8")
    print(f"Wrote {output}")
    return 0
