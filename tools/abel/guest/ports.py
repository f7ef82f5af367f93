"""The virtio ports that carry a job's input and output. user/init/host.h defines the format.

A run under -icount repeats only if the guest never waits for the host. So its output goes to a
file, which is never full, and its input is in the initramfs if that can be had in advance.
"""

import os
import select
import socket
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from abel.base import cpio
from abel.base.errors import AbelError, warn
from abel.guest import job
from abel.guest.frames import Channel
from abel.guest.standard_input import Input

RECEIPT_FILE = "/etc/job-awaits-receipt"

# Without ioeventfd, QEMU serves a request at once, on the thread of the vCPU that made it.
_DEVICE = "virtio-serial-pci,max_ports=3,ioeventfd=off,disable-legacy=on"
_INPUT_PORT, _OUTPUT_PORT = 1, 2
_HEADER_SIZE = 4
_LARGEST_READ = 1 << 20  # more than a socket holds
_SECONDS_BETWEEN_LOOKS = 0.02
_LAST_LOOKS = 8

Packets = Iterator[tuple[Channel, bytes]]


@dataclass(frozen=True)
class Plan:
    must_repeat: bool
    streamed: Input | None
    files: dict[str, cpio.Entry]  # to add to the initramfs


def plan(stdin: Input | None, must_repeat: bool, room: int) -> Plan:
    """`room` is the most input to put in the initramfs."""
    if not must_repeat:
        return Plan(False, stdin, {RECEIPT_FILE: cpio.file(b"")})
    data = stdin.whole(room) if stdin else b""
    return Plan(True, stdin, {}) if data is None else Plan(True, None, job.input_file(data))


class PacketDecoder:
    """Takes the port's bytes in pieces of any size."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, data: bytes) -> Packets:
        self._pending += data
        while len(self._pending) >= _HEADER_SIZE:
            try:
                channel = Channel(self._pending[0])
            except ValueError as error:
                raise AbelError("the guest's output arrived damaged") from error
            end = _HEADER_SIZE + int.from_bytes(self._pending[1:_HEADER_SIZE], "little")
            if len(self._pending) < end:
                return
            yield channel, bytes(self._pending[_HEADER_SIZE:end])
            del self._pending[:end]


class Ports:
    """The host's ends, for one boot."""

    def __init__(self, plan: Plan, stack: ExitStack) -> None:
        self._plan, self._stack = plan, stack
        self._decoder = PacketDecoder()
        self._sending: Future[None] | None = None
        self.qemu_descriptors: list[int] = []
        self.qemu_options = ["-device", _DEVICE]
        if plan.streamed:
            self._input = self._add_socket(_INPUT_PORT)
        if plan.must_repeat:
            self._output = stack.enter_context(tempfile.TemporaryFile()).fileno()  # noqa: SIM115
            self._add_port(_OUTPUT_PORT, f"file,path=/proc/self/fd/{self._output}", self._output)
        else:
            self._output = self._add_socket(_OUTPUT_PORT).fileno()
            os.set_blocking(self._output, False)

    def _add_port(self, number: int, backend: str, descriptor: int) -> None:
        self.qemu_descriptors.append(descriptor)
        self.qemu_options += ["-chardev", f"{backend},id=job{number}"]
        self.qemu_options += ["-device", f"virtserialport,nr={number},chardev=job{number}"]

    def _add_socket(self, number: int) -> socket.socket:
        # We keep QEMU's end open too, so ours never ends or is reset before we have read it all.
        ours, theirs = map(self._stack.enter_context, socket.socketpair())
        self._add_port(number, f"socket,fd={theirs.fileno()}", theirs.fileno())
        return ours

    def await_output_or(self, other: int, seconds: float) -> bool:
        """Says whether `other` can be read."""
        if self._plan.must_repeat:  # select calls a file ready even at its end
            return bool(select.select([other], [], [], min(seconds, _SECONDS_BETWEEN_LOOKS))[0])
        return other in select.select([other, self._output], [], [], seconds)[0]

    def receive(self) -> Packets:
        """What has arrived. It does not wait."""
        for data in self._arrivals():
            for channel, piece in self._decoder.feed(data):
                if channel == Channel.READY:
                    self._start_sending()
                    continue
                if channel == Channel.STATUS and not self._plan.must_repeat:
                    os.write(self._output, b"\0")
                yield channel, piece

    def receive_backlog(self) -> Packets:
        """Before the guest is stopped: what it and QEMU have held back while we were behind."""
        for _ in range(_LAST_LOOKS):
            if select.select([self._output], [], [], _SECONDS_BETWEEN_LOOKS)[0]:
                yield from self.receive()

    def _arrivals(self) -> Iterator[bytes]:
        if self._plan.must_repeat:
            end = os.fstat(self._output).st_size
            while os.lseek(self._output, 0, os.SEEK_CUR) < end:
                yield os.read(self._output, _LARGEST_READ)
        else:
            with suppress(BlockingIOError):
                yield os.read(self._output, _LARGEST_READ)

    def _start_sending(self) -> None:
        """Not before the guest is ready, so that a boot that has to be repeated uses up nothing."""
        assert self._plan.streamed
        sender = self._stack.enter_context(ThreadPoolExecutor(1))
        self._stack.callback(self._input.shutdown, socket.SHUT_RDWR)
        self._sending = sender.submit(self._plan.streamed.send, self._input)

    @property
    def has_begun_input(self) -> bool:
        return self._sending is not None

    def check_input(self) -> None:
        """After a job, once closed: raises or warns if its input was not all that it should be."""
        if not (stdin := self._plan.streamed):
            return
        if self._sending:
            self._sending.result()
            if stdin.has_given_data():
                warn("standard input was too slow or long to read in advance, so counts may vary")
        elif stdin.is_unfinished_with_data():
            warn("the command got no standard input: the kernel has no driver for virtio's ports")


@contextmanager
def opened(plan: Plan) -> Iterator[Ports]:
    with ExitStack() as stack:
        yield Ports(plan, stack)
