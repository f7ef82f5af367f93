"""The failure that every command reports without a traceback, and warnings."""

import sys


class AbelError(Exception):
    """A failure whose message tells the user the cause."""


def warn(text: str) -> None:
    print(f"abel: {text}", file=sys.stderr)
