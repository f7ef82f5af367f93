"""Everything that starts QEMU.

result = run(Machine(kernel="linux", cpus=2), ["uname", "-a"])
"""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from shutil import which
from typing import Literal, Self

from abel.base import cpio, processes
from abel.base.errors import AbelError, warn
from abel.base.paths import built
from abel.debian import linux
from abel.guest import disks, job, modules, placement, ports, shares
from abel.guest.disks import Disk
from abel.guest.frames import Channel
from abel.guest.network import Network
from abel.guest.running import Guest
from abel.guest.running import GuestError as GuestError
from abel.guest.running import GuestTimeoutError as GuestTimeoutError
from abel.guest.shares import Share
from abel.guest.standard_input import Input

Kernel = Literal["abel", "linux"]
KERNELS: tuple[Kernel, ...] = ("abel", "linux")
KERNEL_NAMES: dict[Kernel, str] = {"abel": "Abel", "linux": "Linux"}
Sink = Callable[[bytes], object]

MAXIMUM_CPUS = 255  # more need x2APIC, which QEMU 7.2 does not emulate
MAXIMUM_INITRAMFS = 1 << 30  # QEMU loads it below 2 GiB
# Linux patches its code as it boots, and now and then a parallel vCPU runs the old bytes.
# It then panics like this, and is given another try.
_MISPATCHED_LINUX = "not syncing: Fatal exception in interrupt"
GUESSED_CLOCK = "the guest's clock could not be calibrated, so its times and rates are wrong"
BOOT_TRIES = 3
STOPPING_SECONDS = 5
REPORTING_SECONDS = 60  # a plugin still has to report on a window that may be large


def host_cores() -> int:
    return len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Plugin:
    path: Path
    arguments: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Machine:
    kernel: Kernel = "abel"
    cpus: int = 1
    memory_mib: int = 1024
    timeout: float = 120  # seconds of host time, boot included
    icount: bool = False  # guest time is the count of instructions, so runs repeat
    icount_shift: int = 0  # an instruction then takes 2 ** icount_shift nanoseconds
    plugin: Plugin | None = None
    parallel: bool | None = None  # a host thread per vCPU; by default, while that is faster
    kvm: bool = False
    pinned: bool = False  # to the host's CPUs and nodes, with memory ready; KVM implies it
    ram_image: Path | None = None  # what each node's memory holds at power-on, if not zeros
    sanitized: bool = False  # Abel with its checkers, from `make sanitized`
    dev: bool = False  # Abel for editing and debugging, from `make dev`
    quiet: bool = True  # the kernel keeps routine messages off the console
    kernel_options: Sequence[str] = ()
    linux_modules: Sequence[str] = ()  # such as "9p"; Abel has its drivers built in
    qemu_options: Sequence[str] = ()
    sockets: int = 1  # each is a NUMA node, with an equal share of the CPUs and the memory
    cpu_model: str = "max,la57=off"
    medium: Sequence[str] = ()  # options for a disk or a network that the firmware boots instead
    serial_port: int | None = 0
    network: Network | None = None
    disks: Sequence[Disk] = ()
    stdin: Input | None = None  # for the command that `run` is given; by default, /dev/null
    shares: Sequence[Share] = ()
    emulator: Path | None = None  # a QEMU in place of the usual one

    def __post_init__(self) -> None:
        needed = [*self.linux_modules, *disks.linux_modules(self.disks)]
        needed += shares.LINUX_MODULES if self.shares else ()
        needed += [self.network.linux_module] if self.network else ()
        object.__setattr__(self, "linux_modules", tuple(dict.fromkeys(needed)))

    @property
    def is_pinned(self) -> bool:
        return self.pinned or self.kvm


@dataclass(frozen=True)
class Result:
    status: int  # as a shell gives it: 128 + N after signal N
    stdout: bytes
    stderr: bytes
    console: str  # what else appeared on the console
    collected: bytes = b""  # see collector.py

    def check(self) -> Self:
        """Raises unless the command succeeded."""
        if self.status != 0:
            output = (self.stderr or self.stdout).decode(errors="replace") + self.console
            raise GuestError(f"the guest's command failed with status {self.status}", output)
        return self

    @property
    def clock_was_guessed(self) -> bool:
        return "the clock's rate was guessed" in self.console

    def check_timed(self) -> Self:
        """Like `check`, for a command whose times are wanted."""
        if self.clock_was_guessed:
            raise AbelError(GUESSED_CLOCK)
        return self.check()


def _accelerator(machine: Machine) -> list[str]:
    if machine.kvm:
        # /dev/kvm can exist without these flags, and then hangs every guest.
        if not re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text()):
            raise AbelError("KVM needs a processor with vmx or svm, and this one shows neither")
        return ["-accel", "kvm", "-cpu", "host"]
    parallel = machine.parallel
    if parallel is None:
        # With many more threads than cores, vCPUs spend their time waiting for descheduled ones.
        parallel = not machine.icount and machine.cpus <= max(4, host_cores())
    # Otherwise the clock would leap from timer to timer while the guest waited for the host.
    has_card = "-netdev" in machine.qemu_options or machine.network
    sleep = "on" if machine.disks or machine.shares or has_card else "off"
    return [
        *("-accel", f"tcg,thread={'multi' if parallel else 'single'}"),
        *("-cpu", machine.cpu_model),
        *(("-icount", f"shift={machine.icount_shift},sleep={sleep}") if machine.icount else ()),
    ]


def _plugin_option(plugin: Plugin) -> str:
    settings = {"file": plugin.path, **plugin.arguments}
    return ",".join(f"{key}={str(value).replace(',', ',,')}" for key, value in settings.items())


def _topology(machine: Machine) -> list[str]:
    cores, left_over = divmod(machine.cpus, machine.sockets)
    if left_over:
        raise AbelError(f"{machine.cpus} CPUs do not divide among {machine.sockets} sockets")
    share = machine.memory_mib // machine.sockets
    words = ["-smp", f"{machine.cpus},sockets={machine.sockets},cores={cores},threads=1"]
    words += ["-m", f"{share * machine.sockets}M"]
    if machine.sockets == 1 and not (machine.is_pinned or machine.ram_image):
        return words
    for node in range(machine.sockets):
        words += ["-object", f"{_memory_backend(machine, node)},id=node{node},size={share}M"]
        if machine.sockets > 1:
            cpus = f"{node * cores}-{(node + 1) * cores - 1}"
            words += ["-numa", f"node,cpus={cpus},memdev=node{node}"]
    return words + ["-M", "memory-backend=node0"] * (machine.sockets == 1)


def _memory_backend(machine: Machine, node: int) -> str:
    kind = "memory-backend-ram"
    if machine.ram_image:
        kind = f"memory-backend-file,share=off,mem-path={str(machine.ram_image).replace(',', ',,')}"
    if not machine.is_pinned:
        return f"{kind},reserve=off"
    place = placement.choose(machine.cpus, machine.sockets)
    hosts = "".join(f",host-nodes={host}" for host in place.nodes[node]) if place else ""
    return f"{kind},prealloc=on{hosts}{',policy=bind' * bool(hosts)}"


def _host_cpus(machine: Machine) -> Sequence[int]:
    if not machine.is_pinned:
        return []
    if place := placement.choose(machine.cpus, machine.sockets):
        return place.cpus
    warn(f"{machine.cpus} vCPUs are too many to pin to {host_cores()} CPUs")
    return []


def with_root_on_disk(machine: Machine) -> Machine:
    """It boots from its first disk."""
    attached = [replace(disk, mount_options=None) for disk in machine.disks]
    root = f"root={disks.guest_name(attached, attached[0])}"
    return replace(machine, disks=attached, kernel_options=[*machine.kernel_options, root])


def kernel_stem(machine: Machine) -> str:
    """Abel's path in the build, less ".elf" or ".debug"."""
    if machine.sanitized:
        return "sanitized/kernel"
    return "dev/kernel" if machine.dev else "kernel"


def _kernel(machine: Machine, initramfs: Path) -> list[str]:
    # With random addresses, QEMU would translate each program and library anew at every exec.
    if machine.kernel == "linux":
        image = modules.image_with(machine.linux_modules)
        linux.require_memory(image, machine.memory_mib)
        options = [linux.BEST_OPTIONS, "panic=-1", "hostname=abel"]
    else:
        image, options = built(f"{kernel_stem(machine)}.elf"), ["norandmaps"]
    options += [f"console=ttyS{machine.serial_port or 0}", *["quiet"] * machine.quiet]
    options += [machine.network.boot_option_for(machine.kernel)] if machine.network else []
    options += machine.kernel_options
    return ["-kernel", str(image), "-initrd", str(initramfs), "-append", " ".join(options)]


def program() -> str:
    name = os.environ.get("ABEL_QEMU", "qemu-system-x86_64")
    if not which(name):
        raise AbelError(f"{name} is not installed: run make setup")
    return name


def command_line(machine: Machine, initramfs: Path, serial: str = "stdio") -> list[str]:
    if not 1 <= machine.cpus <= MAXIMUM_CPUS:
        raise AbelError(f"a machine has 1 to {MAXIMUM_CPUS} CPUs, not {machine.cpus}")
    ports = [] if machine.serial_port is None else [*["null"] * machine.serial_port, serial]
    return [
        str(machine.emulator or program()),
        *("-M", "q35", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"),
        *_accelerator(machine),
        *_topology(machine),
        *(word for port in ports for word in ("-serial", port)),
        *("-device", "isa-debug-exit,iobase=0xf4,iosize=4"),
        *(machine.medium or _kernel(machine, initramfs)),
        *disks.qemu_options(machine.disks, machine.cpus),
        *(("-plugin", _plugin_option(machine.plugin)) if machine.plugin else ()),
        *(machine.network.qemu_options() if machine.network else ()),
        *shares.qemu_options(machine.shares),
        *machine.qemu_options,
    ]


@contextmanager
def _started(
    machine: Machine, initramfs: bytes, *, on_terminal: bool, descriptors: Sequence[int] = ()
) -> Iterator[subprocess.Popen[bytes]]:
    # The archive has no name, so it goes with us however we end.
    with (
        tempfile.TemporaryFile() as archive,
        placement.Pinning(_host_cpus(machine)) as pinning,
    ):
        archive.write(initramfs)
        archive.flush()
        path = Path(f"/proc/self/fd/{archive.fileno()}")
        pipe, merged = (None, None) if on_terminal else (subprocess.PIPE, subprocess.STDOUT)
        with subprocess.Popen(
            command_line(machine, path, "mon:stdio" if on_terminal else "stdio") + pinning.options,
            bufsize=0,
            stdin=pipe,
            stdout=pipe,
            stderr=merged,
            pass_fds=[archive.fileno(), *pinning.descriptors, *descriptors],
            preexec_fn=processes.die_with_parent(signal.SIGTERM if on_terminal else signal.SIGKILL),
        ) as process:
            try:
                pinning.apply(machine.timeout)
                yield process
            finally:
                _stop(process, REPORTING_SECONDS if machine.plugin else STOPPING_SECONDS)


def _stop(process: subprocess.Popen[bytes], patience: float) -> None:
    # Asking first lets QEMU restore the terminal, and a plugin finish its files.
    process.terminate()
    try:
        process.communicate(timeout=patience)
    except subprocess.TimeoutExpired:
        process.kill()


def largest_initramfs(machine: Machine) -> int:
    # The archive and its unpacked copy are in memory together.
    return min((machine.memory_mib << 20) * 2 // 5, MAXIMUM_INITRAMFS)


def initramfs_for(machine: Machine, command: Sequence[str], files: job.Files | None) -> bytes:
    files = shares.added_to(files or {}, machine.shares, for_linux=machine.kernel == "linux")
    files = {**files, **disks.files_for(machine.disks)}
    if machine.kernel == "linux":
        image = modules.image_with(machine.linux_modules)
        files = {**files, **modules.files_for(image, machine.linux_modules)}
    return job.initramfs_with(command, files, largest_initramfs(machine))


@contextmanager
def boot(machine: Machine, initramfs: bytes | None = None) -> Iterator[Guest]:
    """Boots any archive; by default ours, which gives a shell. Leaving the block ends the guest."""
    if initramfs is None:
        initramfs = initramfs_for(machine, [], None)
    with _started(machine, initramfs, on_terminal=False) as process:
        yield Guest(process, machine.timeout)


@contextmanager
def _boot_with(link: ports.Ports, machine: Machine, initramfs: bytes) -> Iterator[Guest]:
    machine = replace(machine, qemu_options=[*machine.qemu_options, *link.qemu_options])
    with _started(
        machine, initramfs, on_terminal=False, descriptors=link.qemu_descriptors
    ) as process:
        yield Guest(process, machine.timeout, link)


def run(
    machine: Machine,
    command: Sequence[str],
    files: job.Files | None = None,
    on_stdout: Sink | None = None,
    on_stderr: Sink | None = None,
    on_console: Sink | None = None,
    keep_stdout: bool = True,
) -> Result:
    """Boots, runs `command` in /root and powers off. Raises GuestError after a hang or a panic.

    Without `keep_stdout`, standard output goes only to its sink, and so may be of any length.
    """
    sinks = {Channel.STDOUT: on_stdout, Channel.STDERR: on_stderr, Channel.CONSOLE: on_console}
    initramfs = initramfs_for(machine, command, files)
    plan = ports.plan(machine.stdin, machine.icount, largest_initramfs(machine) - len(initramfs))
    initramfs = cpio.archive(plan.files, initramfs)
    for tries_left in reversed(range(BOOT_TRIES)):
        received, has_spoken = {channel: bytearray() for channel in Channel}, False
        with ports.opened(plan) as link, _boot_with(link, machine, initramfs) as guest:
            for channel, data in guest.receive():
                has_spoken |= channel != Channel.CONSOLE
                if sink := sinks.get(channel):
                    sink(data)
                if keep_stdout or channel != Channel.STDOUT:
                    received[channel] += data
            if guest.wait() == 0 and received[Channel.STATUS]:
                break
            if (
                has_spoken
                or link.has_begun_input
                or not tries_left
                or _MISPATCHED_LINUX not in guest.console
            ):
                raise guest.stopped_early()
    link.check_input()
    stdout, stderr = bytes(received[Channel.STDOUT]), bytes(received[Channel.STDERR])
    collected = bytes(received[Channel.FILES])
    return Result(received[Channel.STATUS][-1], stdout, stderr, guest.console, collected)


def interact(machine: Machine, files: job.Files | None = None) -> int:
    """Gives the user a shell on this terminal, with no time limit. Returns QEMU's status."""
    with _started(machine, initramfs_for(machine, [], files), on_terminal=True) as process:
        return process.wait()
