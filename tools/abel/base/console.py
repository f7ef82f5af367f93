"""Makes text of what a serial console carried."""

import re

_ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|[()].|.)|\r")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_UNPRINTABLE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffd]"
_BINARY = re.compile(f"{_UNPRINTABLE}(.*{_UNPRINTABLE})?")


def plain_text(data: bytes) -> str:
    """For parsing: without escape codes and control characters."""
    return _CONTROL.sub("", _ESCAPE.sub("", data.decode(errors="replace")))


def printable_lines(text: str) -> list[str]:
    """For a message: without escape codes, and with a remark in place of what is not text."""
    return _BINARY.sub("[binary data]", _ESCAPE.sub("", text)).strip().splitlines()
