"""Runs a suite's tests on one kernel. After a hang or a panic, a new machine does the rest."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from abel import qemu
from abel.base import cpio
from abel.base.errors import AbelError
from abel.guest.frames import Channel
from abel.suites.catalog import MEMORY_MIB, Suite

CPUS = 2
SECONDS_OF_SILENCE = 300
VERDICTS = ("passed", "skipped", "failed")


class Outcome(NamedTuple):
    verdict: str  # one of VERDICTS
    cause: str = ""

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"


def execute(
    kernel: qemu.Kernel, suite: Suite, names: Sequence[str], on_outcome: Callable[[], object]
) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {}

    def record(name: str, outcome: Outcome) -> None:
        outcomes[name] = outcome
        on_outcome()

    while remaining := [name for name in names if name not in outcomes]:
        remaining = [name for name in remaining if name not in suite.spinners] or remaining
        try:
            _execute_in_one_machine(kernel, suite, remaining, record)
        except qemu.GuestError as error:
            if culprit := next((name for name in remaining if name not in outcomes), None):
                record(culprit, Outcome("failed", " ".join(str(error).split())))
    return outcomes


def _execute_in_one_machine(
    kernel: qemu.Kernel,
    suite: Suite,
    names: Sequence[str],
    record: Callable[[str, Outcome], None],
) -> None:
    # With -icount the guest's clock skips idle time, so the many tests that sleep cost nothing.
    # Those that spin for some seconds cost less on a slow processor.
    icount = names[0] not in suite.spinners
    machine = qemu.Machine(kernel, CPUS, MEMORY_MIB, SECONDS_OF_SILENCE, icount, icount_shift=3)
    files = {**suite.files, "list": cpio.file("".join(f"{name}\n" for name in names).encode())}
    waiting, text = set(names), b""
    with qemu.boot(machine, qemu.initramfs_for(machine, [*suite.runner, "list"], files)) as guest:
        for channel, data in guest.receive():
            *lines, text = (text + data * (channel == Channel.STDOUT)).split(b"\n")
            for line in lines:
                verdict, name, cause, *_ = *line.decode(errors="replace").split(" ", 2), "", ""
                if verdict in VERDICTS and name in waiting:
                    waiting.remove(name)
                    record(name, Outcome(verdict, cause))
                    guest.allow(SECONDS_OF_SILENCE)
        if len(waiting) == len(names) and guest.wait() == 0:
            raise AbelError(str(guest.error("the suite's runner did not start")))
        if waiting:
            raise guest.stopped_early()
