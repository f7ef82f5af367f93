"""Separates a job's output from the rest of the console. user/init/frame.h defines the format."""

import base64
import enum
import re
import string
from collections.abc import Iterator


class Channel(enum.IntEnum):
    CONSOLE = 0  # outside any frame: the kernel's messages, for one
    STDOUT = 0xF8
    STDERR = 0xF9
    STATUS = 0xFA
    FILES = 0xFB
    READY = 0xFC  # for input, and so never in a frame


FRAME_END = 0xFF

_TOKEN = re.compile(rb"[\x80-\xbf]+|[\xf8-\xfb\xff]|[^\x80-\xbf\xf8-\xfb\xff]+")
_DIGITS = bytes(range(0x80, 0xC0))
_BASE64 = (string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/").encode()
_TO_BASE64 = bytes.maketrans(_DIGITS, _BASE64)


class FrameDecoder:
    """Takes the console's bytes in pieces of any size."""

    def __init__(self) -> None:
        self._channel = Channel.CONSOLE
        self._digits = b""

    def feed(self, data: bytes) -> Iterator[tuple[Channel, bytes]]:
        for token in _TOKEN.findall(data):
            in_frame = self._channel != Channel.CONSOLE
            if Channel.STDOUT <= token[0] <= Channel.FILES:
                self._channel, self._digits = Channel(token[0]), b""
            elif in_frame and token[0] in _DIGITS:
                self._digits += token
            elif in_frame and token[0] == FRAME_END and len(self._digits) % 4 != 1:
                channel, self._channel = self._channel, Channel.CONSOLE
                yield channel, base64.b64decode(self._digits.translate(_TO_BASE64) + b"==")
            else:
                yield Channel.CONSOLE, token
