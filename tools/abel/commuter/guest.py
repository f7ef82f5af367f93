"""Runs tests on a kernel under mtrace, and judges each: its results, and its conflicts."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

from abel import qemu
from abel.commuter import DEFAULT_CPUS
from abel.commuter.testgen.generator import Test
from abel.guest import disks
from abel.mtrace import conflicts
from abel.mtrace.conflicts import Conflict, Window

# A fixed size, so that a test has the same history in its guest on any host. Linux takes minutes
# to boot many vCPUs under a counted clock.
TESTS_PER_BOOT = {"abel": 2000, "linux": 12_000}
LINES_PER_WRITE = 50
MOST_CRASHES_PER_BATCH = 5

# The same random numbers and the same date on every boot.
_REPEATABLE = ("-seed", "1", "-rtc", "base=2013-11-03,clock=vm")

# x86-64's, whatever the host is.
_ERRORS = {1: "EPERM", 2: "ENOENT", 9: "EBADF", 11: "EAGAIN", 12: "ENOMEM", 13: "EACCES"}
_ERRORS |= {14: "EFAULT", 17: "EEXIST", 19: "ENODEV", 20: "ENOTDIR", 21: "EISDIR", 22: "EINVAL"}
_ERRORS |= {29: "ESPIPE", 32: "EPIPE", 38: "ENOSYS", 39: "ENOTEMPTY", 3: "ESRCH", 10: "ECHILD"}
_ERRORS |= {42: "ENOMSG", 98: "EADDRINUSE", 110: "ETIMEDOUT", 111: "ECONNREFUSED"}


@dataclass(frozen=True)
class Setting:
    """With `cold`, nothing is done beforehand to make the kernel's tables and indexes exist."""

    cpus: int = DEFAULT_CPUS
    cold: bool = False
    on_disk: bool = False  # in a fresh ext4, not in memory

    @property
    def sockets(self) -> int:
        """As on a server: up to eight, of six cores or more."""
        return max(n for n in range(1, 9) if n == 1 or (self.cpus % n == 0 and self.cpus >= 6 * n))

    @property
    def memory_mib(self) -> int:
        return 512 + 8 * self.cpus

    def __str__(self) -> str:
        sockets = f" in {self.sockets} sockets" if self.sockets > 1 else ""
        place = f"on {self.cpus} CPUs{sockets}{' and ext4' * self.on_disk}"
        return f"{place}, {'without' if self.cold else 'after'} the warm-up"


STANDARD = Setting()


@dataclass(frozen=True)
class Verdict:
    test: Test
    unfinished: str = ""  # why, if the guest did not finish the test
    wrong: str = ""  # the result that differs from the model's, if one does
    conflicts: dict[str, tuple[Conflict, ...]] = field(default_factory=dict)  # by set of rules

    def is_conflict_free(self, rules: str) -> bool:
        """A test earns this only by finishing, with the right results."""
        return not (self.unfinished or self.wrong or self.conflicts[rules])


@dataclass
class Run:
    verdicts: list[Verdict] = field(default_factory=list)  # one for each test, in order
    crashes: list[str] = field(default_factory=list)  # also those that no one test repeats


def run(
    kernel: qemu.Kernel,
    tests: Sequence[Test],
    on_tests: Callable[[int], object] = lambda count: None,
    setting: Setting = STANDARD,
) -> Run:
    boot = partial(_boot, kernel, on_tests=on_tests, setting=setting)
    size = TESTS_PER_BOOT[kernel]
    batches = [tests[at : at + size] for at in range(0, len(tests), size)]
    whole = Run()
    with ThreadPoolExecutor(qemu.host_cores()) as pool:
        for part in pool.map(lambda batch: _run_batch(boot, batch, on_tests), batches):
            whole.verdicts += part.verdicts
            whole.crashes += part.crashes
    return whole


def _run_batch(
    boot: Callable[[Sequence[Test]], tuple[list[Verdict], str]],
    tests: Sequence[Test],
    on_tests: Callable[[int], object],
) -> Run:
    """After a crash it steps through the tests in doubt, and blames one that crashes at once."""
    done, careful = Run(), False
    while pending := tests[len(done.verdicts) :]:
        if len(done.crashes) >= MOST_CRASHES_PER_BATCH:
            done.verdicts += [Verdict(test, "not run, after too many crashes") for test in pending]
            break
        verdicts, crash = boot(pending[:LINES_PER_WRITE] if careful else pending)
        done.verdicts += verdicts
        if crash and careful and not verdicts:
            done.verdicts.append(Verdict(pending[0], crash))
            on_tests(1)
        if crash:
            done.crashes.append(crash)
        careful = bool(crash)
    return done


def _boot(
    kernel: qemu.Kernel, tests: Sequence[Test], on_tests: Callable[[int], object], setting: Setting
) -> tuple[list[Verdict], str]:
    """Verdicts on the tests that the guest reported, and what stopped it if that is not all."""
    output = bytearray()

    def receive(data: bytes) -> None:
        output.extend(data)
        on_tests(data.count(b"\n"))

    machine = qemu.Machine(
        kernel,
        cpus=setting.cpus,
        sockets=setting.sockets,
        memory_mib=setting.memory_mib,
        timeout=180 + 20 * setting.cpus + len(tests) / 2,
        qemu_options=_REPEATABLE,
    )
    lines_per_write = LINES_PER_WRITE if len(tests) > LINES_PER_WRITE else 1
    scripts = "".join(f"{test.script}\n\n" for test in tests).encode()
    command = ["commuter-run", "/root/scripts", str(lines_per_write), *["cold"] * setting.cold]
    if setting.on_disk:
        command = ["sh", "-c", f'cd {disks.MOUNT_POINT} && exec "$@"', "sh", *command]
    with disks.scratch(setting.on_disk, reaches_host_disk=False) as attached:
        trace = conflicts.run(
            replace(machine, disks=attached), command, {"scripts": scripts}, receive
        )

    errors = trace.result.stderr.decode(errors="replace") if trace.result else ""
    windows = iter(trace.windows)
    verdicts = []
    for test, line in zip(tests, output.decode().split("\n")[:-1], strict=False):
        opened_window, status, *outcomes = line.split(";")
        window = next(windows, None) if opened_window == "1" else None
        verdicts.append(judge(test, int(status), outcomes, window, errors))
    if len(verdicts) == len(tests) and not trace.error:
        return verdicts, ""
    return verdicts, str(trace.error or f"commuter-run stopped early: {errors.strip()}")


def judge(
    test: Test, status: int, outcomes: Sequence[str], window: Window | None, errors: str = ""
) -> Verdict:
    if status != 0:
        said = "; ".join(list(dict.fromkeys(errors.splitlines()))[:3])
        return Verdict(test, f"it ended with wait status {status}. The guest's messages: {said}")
    if not window or not window.finished or window.calls != 2:
        return Verdict(test, "mtrace did not see both calls")
    found = {"paper": window.paper, "strict": window.strict}
    for step, expected, outcome in zip(test.questions(), test.expected, outcomes, strict=True):
        seen = _ERRORS.get(-int(outcome), outcome) if outcome.startswith("-") else outcome
        if not re.fullmatch(expected, seen):
            return Verdict(test, "", f"{step}: got {seen}, but the model says {expected}", found)
    return Verdict(test, conflicts=found)
