"""The modes of callbench that `abel ops` runs, and at what sizes."""

from collections.abc import Sequence

from abel.base.errors import AbelError

# The operations whose mean is published. They stay the same, so that releases can be compared.
BASIC_FAMILIES = {
    "entry": "getppid umask uname getrlimit getrandom:16 getrandom:4K",
    "lookup": "fstat stat:1 stat:12 stat-long:200 stat-missing stat-links:1 stat-links:8 open:1"
    " open:12 access:3 readlink getcwd chdir",
    "names": "create link symlink mkdir rename rename-across rename-over list:10 list:1000 chmod"
    " utimensat many-names:1000",
    "data": "pread:1 pread:4K pread:1M pwrite:1 pwrite:4K pwrite:1M read:512 pwritev:64"
    " append:100 append:16K write-new:100 write-new:1M truncate:1G sendfile:64K read-zero:4K"
    " write-zero:1",
    "descriptors": "dup dup2 fcntl flock lock-record eventfd many-descriptors:1000",
    "streams": "pipe:1 pipe:64K pipe-new unix:1 unix:64K unix-datagram:100 unix-rights:1 unix-pair"
    " unix-connect tcp:1 tcp:32K tcp-connect udp:100",
    "polling": "poll:1 poll:500 select:1 select:500 epoll:1 epoll-event:1000 epoll-ctl:1000"
    " many-watches:100",
    "faults": "fault:64K fault:1M fault:16M fault-threaded:4K fault-threaded:1M fault-read:1M"
    " fault-sparse:1G fault-again:4K fault-again:1M fault-shared:1M populate:1M populate:16M"
    " file-read:4K file-read:4M file-write:1M file-copy:1M cow-child:1M cow-parent:1M",
    "mappings": "mmap reserve:4K reserve:1000K reserve:1G reserve:1T map-over:64K protect:4K"
    " protect:1M protect:16M protect-write:4K protect-empty:1T commit:1G mremap-move:64K"
    " mremap-move:1000K"
    " mremap-move:16M mremap-grow:1M brk:128K many-mappings:1000",
    "switches": "futex-wake futex-wait futex-threads futex-shared condition pipe-echo tcp-echo"
    " yield yield-threads",
    "signals": "sigaction sigprocmask kill-probe kill raise sigwait signal-echo segv",
    "threads": "thread many-threads:100 first-thread affinity",
    "processes": "fork fork-large:1M fork-large:64M fork-mappings:1000 fork-files:500"
    " fork-threaded vfork exec exec-large:64M spawn spawn-large:64M many-processes:50",
    "clocks": "clock clock-coarse clock-call clock-process clock-thread getrusage timer timerfd",
}
# Facilities that cost nothing until they are used. Each is a family, with a file of modes in
# user/bench/calls. They have a table of their own, and are not in that mean.
FACILITIES = {
    "batches": "preads:32 ring-nop:32 ring-read:1 ring-read:32 ring-write:32 ring-link ring-recv"
    " ring-cancel aio-read:1 aio-read:32",
    "watching": "watch watched-write watched-create watched-rename lease open-beneath handle",
    "debugging": "trace-call trace-break trace-step trace-watch trace-registers trace-peek"
    " proc-mem kcmp pidfd-getfd",
    "placement": "set-policy mbind:64K fault-policy:64K fault-policy:4M page-node page-nodes:1M",
    "real-time": "priority preempt futex-vector inherit requeue-pi",
    "userfault": "userfault:64K userfault-copy:64K userfault-zero:64K",
    "confining": "capset filtered:50 filtered-argument:50 filter-new:50 unshare-uts"
    " unshare-mounts setns fork-init container",
}

FAMILIES = BASIC_FAMILIES | FACILITIES
FAMILY_OF = {name: family for family, names in FAMILIES.items() for name in names.split()}
BASIC = [name for name, family in FAMILY_OF.items() if family in BASIC_FAMILIES]

# Each is measured at this size and at a tenth of it. The job of a mode called many-* is its size.
LARGEST = {
    "many-names": 1_000_000,
    "many-mappings": 100_000,
    "mmap-among": 100_000,
    "many-descriptors": 100_000,
    "dup-among": 100_000,
    "many-threads": 10_000,
    "thread-among": 10_000,
    "kill-among": 10_000,
    "futex-among": 10_000,
    "many-processes": 5_000,
    "fork-among": 5_000,
    "many-watches": 10_000,
    "epoll-event": 10_000,
    "epoll-ctl": 10_000,
    "many-file-pages": 1 << 20,
    "reserve": 1 << 40,
    "protect-empty": 1 << 40,
    "commit": 1 << 40,
}


def mode_of(operation: str) -> str:
    return operation.partition(":")[0]


def is_of_facility(operation: str) -> bool:
    """At whatever size."""
    return any(mode_of(operation) in map(mode_of, names.split()) for names in FACILITIES.values())


def select(names: Sequence[str]) -> list[str]:
    """A name is a family, a mode, or a mode with any size. With no names, all are chosen."""
    chosen = []
    for name in names:
        found = [known for known, family in FAMILY_OF.items() if name in (family, mode_of(known))]
        if not found and mode_of(name) not in {*map(mode_of, FAMILY_OF), *LARGEST}:
            raise AbelError(f"{name} is neither a family ({', '.join(FAMILIES)}) nor a mode in one")
        chosen += found or [name]
    return list(dict.fromkeys(chosen or FAMILY_OF))
