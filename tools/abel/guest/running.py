"""Listens to a guest that QEMU is running, and explains why one has failed."""

import os
import re
import select
import subprocess
import time
from collections.abc import Iterator

from abel.base.console import printable_lines
from abel.base.errors import AbelError
from abel.guest import ports
from abel.guest.frames import Channel, FrameDecoder

CONSOLE_LINES_SHOWN = 30
_PANIC = re.compile(r"panic: |Kernel panic")


class GuestError(AbelError):
    """The guest hung, panicked or stopped early."""

    def __init__(self, reason: str, console: str) -> None:
        lines = printable_lines(console)
        # A panic's first line matters most, however long the backtrace after it.
        panic = next((n for n, line in enumerate(lines) if _PANIC.search(line)), len(lines))
        shown = lines[max(0, min(panic, len(lines) - CONSOLE_LINES_SHOWN)) :]
        detail = "Last console lines:" if shown else "The console is empty."
        super().__init__("\n  ".join([f"{reason}. {detail}", *shown]))
        self.console = console


class GuestTimeoutError(GuestError):
    """The guest was still running at its time limit."""


class Guest:
    """A running machine, seen through its serial line and any ports that it has for a job."""

    def __init__(
        self, process: subprocess.Popen[bytes], timeout: float, link: ports.Ports | None = None
    ) -> None:
        assert process.stdin and process.stdout
        self._process, self._keyboard, self._screen = process, process.stdin, process.stdout
        self._link = link
        self._decoder = FrameDecoder()
        self._console = bytearray()
        self._recent = b""  # the console and the job's output together, for messages
        self._expected_up_to = 0
        self.allow(timeout)

    def allow(self, seconds: float) -> None:
        """Sets the time limit, counting from now."""
        self._timeout = seconds
        self._deadline = time.monotonic() + seconds

    @property
    def console(self) -> str:
        """All that has appeared so far, QEMU's own messages included, but for a job's output."""
        return self._console.decode(errors="replace").replace("\r", "")

    def error(self, reason: str, kind: type[GuestError] = GuestError) -> GuestError:
        return kind(reason, self._recent.decode(errors="replace"))

    def stopped_early(self) -> GuestError:
        if _PANIC.search(self.console):
            return self.error("the kernel panicked")
        return self.error(f"the machine stopped early, and QEMU's status was {self.wait()}")

    def receive(self) -> Iterator[tuple[Channel, bytes]]:
        """Yields output as it arrives, until the machine stops."""
        while True:
            remaining = max(self._deadline - time.monotonic(), 0)
            data = self._read_serial_line(remaining)
            # Reading the ports second and passing them on first puts last words before the panic.
            if self._link:
                late = not remaining and data != b""
                yield from self._noted(
                    self._link.receive_backlog() if late else self._link.receive()
                )
            if data == b"":
                return
            yield from list(self._noted(self._decoder.feed(data or b"")))
            if not remaining:
                raise self.error(f"timed out after {self._timeout:g} s", GuestTimeoutError)

    def _read_serial_line(self, seconds: float) -> bytes | None:
        """Empty once the machine has stopped, and None if nothing has come."""
        screen = self._screen.fileno()
        if self._link:
            is_ready = self._link.await_output_or(screen, seconds)
        else:
            is_ready = bool(select.select([screen], [], [], seconds)[0])
        return os.read(screen, 1 << 16) if is_ready else None

    def _noted(self, pieces: ports.Packets) -> ports.Packets:
        for channel, piece in pieces:
            if channel == Channel.CONSOLE:
                self._console += piece
            if channel not in (Channel.STATUS, Channel.FILES):
                self._recent = (self._recent + piece)[-(1 << 14) :]
            yield channel, piece

    def send(self, keys: str) -> None:
        self._keyboard.write(keys.encode())

    def expect(self, pattern: str) -> re.Match[str]:
        """Waits for a regular expression to appear on the console, after the previous match."""
        output = self.receive()
        while not (found := re.compile(pattern).search(self.console, self._expected_up_to)):
            if next(output, None) is None:
                raise self.stopped_early()
        self._expected_up_to = found.end()
        return found

    def wait(self) -> int:
        """Waits for the machine to stop, and returns QEMU's status."""
        for _ in self.receive():
            pass
        return self._process.wait()
