"""Runs a command under the plugin, and collects what it says about each window."""

import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, ParamSpec, Self, TypeVar

from abel import qemu
from abel.base.paths import built
from abel.guest import job
from abel.mtrace.program import Program
from abel.mtrace.roles import roles_file
from abel.mtrace.span import WHOLE, Span

Window = TypeVar("Window")
Parameters = ParamSpec("Parameters")
Report = dict[str, Any]  # one window, as the plugin wrote it

# Linux spends its first seconds on work left over from booting. Idle guest time costs nothing.
LINUX_SETTLING_SECONDS = 10

# For a job that calls mtrace-run before any window: all that precedes it runs at full speed.
LATE_START = {"start": "command"}
# For a part of a run, in which every busy core must get its share. See tools/mtrace/turns.h.
SHORT_TURNS = {"turns": "on"}


@dataclass(frozen=True)
class Heading:
    """What every mode says about a window."""

    name: str = ""  # as the program gave it
    marked: bool = True  # by the program; otherwise it is the whole command, or its span
    finished: bool = True  # otherwise the machine stopped, or the program never marked its end
    clipped: bool = False  # by the span

    @classmethod
    def of(cls, report: Report) -> Self:
        return cls(report["name"], report["marked"], report["finished"], report["clipped"])


@dataclass(frozen=True)
class Trace(Generic[Window]):
    """After a hang or a panic there is an error and no result, and the windows so far."""

    result: qemu.Result | None
    error: qemu.GuestError | None
    windows: list[Window]

    def completed(self) -> qemu.Result:
        """The result, unless the guest hung or panicked."""
        if self.result is None:
            assert self.error
            raise self.error
        return self.result


def to_completion(
    trace: Callable[Parameters, Trace[Window]],
) -> Callable[Parameters, tuple[qemu.Result, list[Window]]]:
    """For callers that have no use for the windows of a guest that hung or panicked."""

    def run(
        *arguments: Parameters.args, **options: Parameters.kwargs
    ) -> tuple[qemu.Result, list[Window]]:
        traced = trace(*arguments, **options)
        return traced.completed(), traced.windows

    return run


def settled(kernel: qemu.Kernel, command: Sequence[str]) -> list[str]:
    """Wraps a command so that it starts once the kernel has nothing else to do."""
    wait = ["/bin/sh", "-c", f'/bin/sleep {LINUX_SETTLING_SECONDS}; exec "$@"', "sh"]
    return [*(wait if kernel == "linux" else ()), *command]


def whole_command(kernel: qemu.Kernel, command: Sequence[str], span: Span = WHOLE) -> list[str]:
    """Wraps a command so that it is one window, unless it marks windows of its own."""
    return settled(kernel, span.around(command))


def run(
    machine: qemu.Machine,
    command: Sequence[str],
    files: job.Files | None,
    arguments: Mapping[str, object],
    kernel: Program | None = None,
    on_stdout: qemu.Sink | None = None,
    on_stderr: qemu.Sink | None = None,
) -> Trace[Report]:
    """`arguments` are the plugin's. Every mode but counting needs the `kernel`'s symbols."""
    with tempfile.TemporaryDirectory(prefix="abel-mtrace-") as directory:
        output, roles = Path(directory, "windows"), Path(directory, "roles")
        output.touch()
        roles.write_text(roles_file(machine.kernel, kernel.symbols) if kernel else "")
        plugin = qemu.Plugin(built("mtrace.so"), {**arguments, "output": output, "roles": roles})
        traced = replace(machine, plugin=plugin, kvm=False)
        if arguments["mode"] != "coverage":
            traced = replace(traced, icount=True, parallel=False)
        result = error = None
        try:
            result = qemu.run(traced, command, files, on_stdout=on_stdout, on_stderr=on_stderr)
        except qemu.GuestError as caught:
            error = caught
        with output.open("rb") as lines:
            # A QEMU that had to be killed can leave half a line.
            return Trace(
                result, error, [json.loads(line) for line in lines if line.endswith(b"\n")]
            )
