"""The host's standard input, on its way to a guest's command."""

import fcntl
import os
import select
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import Self

from abel.base.errors import AbelError

PATIENCE_SECONDS = 3  # for an input to end, before a run that must repeat starts without it
_PIECE = 1 << 18


class Input:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._kept: bytearray | None = None  # all that has been read, if boots are to share it
        self._has_ended = False
        self._reading = threading.Lock()

    @classmethod
    def of_process(cls) -> Self | None:
        """None if there is nothing to read, or a terminal, which would stop a background job."""
        if (
            sys.__stdin__ is None
            or os.isatty(0)
            or os.path.samestat(os.fstat(0), os.stat(os.devnull))  # noqa: PTH116
            or fcntl.fcntl(0, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY  # as nohup leaves it
        ):
            return None
        return cls(0)

    def whole(self, limit: int) -> bytes | None:
        """All of it, if it ends soon and within `limit` bytes. Later boots get the same."""
        with self._reading:
            if self._kept is None:
                self._kept = bytearray()
                deadline = time.monotonic() + PATIENCE_SECONDS
                while not self._has_ended and len(self._kept) <= limit:
                    patience = max(deadline - time.monotonic(), 0)
                    if not select.select([self._descriptor], [], [], patience)[0]:
                        break
                    self._read()
            return bytes(self._kept) if self._has_ended and len(self._kept) <= limit else None

    def send(self, connection: socket.socket) -> None:
        """Returns when the input has ended, or the connection has."""
        with self._reading, suppress(ConnectionError):
            try:
                connection.sendall(self._kept or b"")
                sources: list[int | socket.socket] = [self._descriptor, connection]
                while not self._has_ended and connection not in select.select(sources, [], [])[0]:
                    connection.sendall(self._read())
            finally:
                connection.shutdown(socket.SHUT_WR)

    def has_given_data(self) -> bool:
        """For an input on which `whole` has been tried."""
        return bool(self._kept)

    def is_unfinished_with_data(self) -> bool:
        """For an input that will not be sent, since finding out uses some of it up."""
        if self._has_ended:
            return False
        is_ready = select.select([self._descriptor], [], [], 0)[0]
        return self.has_given_data() or bool(is_ready and self._read())

    def _read(self) -> bytes:
        try:
            data = os.read(self._descriptor, _PIECE)
        except BlockingIOError:  # another reader was quicker
            return b""
        except OSError as error:
            raise AbelError(f"cannot read standard input: {error.strerror}") from error
        self._has_ended = not data
        if self._kept is not None:
            self._kept += data
        return data
