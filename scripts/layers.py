"""Checks that the kernel's dependencies point one way: no file includes one of a higher layer."""

import re
import sys
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# From the bottom up. The longest pattern that matches a path decides.
LAYERS = {
    "vocabulary": "kernel/lib/*",
    "machine": "kernel/arch/* kernel/sync/* kernel/drivers/* kernel/lib/random.cc "
    "kernel/time/units.* kernel/time/clock.* kernel/time/calibration.* kernel/time/timer.hh",
    "memory": "kernel/mem/* kernel/drivers/pci.*",
    "sleeping": "kernel/sched/scheduler.hh kernel/sched/wait_queue.* kernel/proc/credentials.* "
    "kernel/proc/user_account.*",
    "address spaces": "vm/*",
    "files": "fs/*",
    "processes": "kernel/proc/* kernel/sched/* kernel/signal/* kernel/exec/* "
    "kernel/time/* kernel/vdso/* fs/*_calls.* fs/user_path.*",
    "communication": "kernel/ipc/* kernel/tty/*",
    "network": "kernel/net/* kernel/drivers/net/*",
    "observers": "fs/proc/* kernel/debug/* kernel/check/* kernel/main.cc",
}

# What may be included from below, and by which files. No header is among them.
EXCEPTIONS = {
    # These ask who the caller is.
    "kernel/proc/task.hh": "fs/fd_table.cc fs/mount.cc fs/program.cc fs/special_node.cc",
    "kernel/signal/signal.hh": "fs/open_regular_file.cc",
    # A directory of /proc can stand for its process.
    "fs/proc/tree.hh": "kernel/proc/pidfd.cc",
    # These tell a higher layer that a task has begun or ended, or that the clock was set.
    "kernel/ipc/sysv/undo.hh": "kernel/proc/exit.cc kernel/proc/clone_calls.cc",
    "kernel/tty/terminal.hh": "kernel/proc/exit.cc",
    "kernel/ipc/timerfd.hh": "kernel/time/clock_calls.cc",
}


def layer_of(path: str) -> tuple[int, str]:
    matches = [
        (len(pattern), height, name)
        for height, (name, patterns) in enumerate(LAYERS.items())
        for pattern in patterns.split()
        if fnmatch(path, pattern)
    ]
    if not matches:
        sys.exit(f"{path} is in no layer: add it to {Path(__file__).name}")
    return max(matches)[1:]


def complaints(root: Path) -> list[str]:
    includes = {
        (str(path.relative_to(root)), header)
        for folder in ("kernel", "vm", "fs")
        for suffix in ("cc", "hh", "S")
        for path in (root / folder).rglob(f"*.{suffix}")
        for header in re.findall(r'(?m)^#include "((?:kernel|vm|fs)/.*)"', path.read_text())
    }
    upward = {(path, header) for path, header in includes if layer_of(header) > layer_of(path)}
    allowed = {(path, header) for header, paths in EXCEPTIONS.items() for path in paths.split()}
    return [
        f"{path} ({layer_of(path)[1]}) includes {header} ({layer_of(header)[1]})"
        for path, header in sorted(upward - allowed)
    ] + [f"{path} needs no exception for {header}" for path, header in sorted(allowed - upward)]


if __name__ == "__main__":
    sys.exit("\n".join(complaints(Path(sys.argv[1]) if sys.argv[1:] else ROOT)) or 0)
