"""Checks that the kernel's dependencies point one way, in its includes and its linked symbols."""

import argparse
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

# From the bottom up. A folder may use only itself and those before it.
LAYERS = """
    kernel/lib
    kernel/arch/cpu
    kernel/arch/mmu
    kernel/sync
    kernel/arch/firmware
    kernel/arch/irq
    kernel/time
    kernel/log
    kernel/random
    kernel/mem
    vm/radix
    vm/page_table
    kernel/sched
    kernel/cred
    kernel/dev/pci
    kernel/dev/virtio
    kernel/dev/console
    kernel/dev/net
    kernel/dev/block
    kernel/dev/power
    vm/space
    fs/io
    fs/name_table
    fs/vfs
    fs/fd
    fs/names
    fs/mount
    fs/memfs
    fs/slowfs
    fs/cache
    fs/9p
    fs/synthetic
    fs/devfs
    fs/ext4/disk
    fs/ext4
    fs/initramfs
    kernel/task
    kernel/syscall
    kernel/signal
    kernel/futex
    kernel/ipc/wait
    kernel/ipc/poll
    vm/calls
    vm/numa
    vm/userfault
    fs/leases
    fs/calls
    fs/inotify
    kernel/ptrace
    kernel/seccomp
    kernel/process
    kernel/namespaces
    kernel/entry
    kernel/fork
    kernel/vdso
    kernel/exec
    kernel/system
    kernel/ipc/epoll
    kernel/ipc/events
    kernel/ipc/stream
    kernel/ipc/pipe
    kernel/ipc/sysv
    kernel/ipc/mqueue
    kernel/tty
    kernel/net/address
    kernel/net/interface
    kernel/net/socket
    kernel/net/unix
    kernel/net/inet
    kernel/net/tcp
    kernel/net/udp
    kernel/net/icmp
    kernel/net/netlink
    kernel/net/proc
    kernel/net/lwip
    kernel/splice
    kernel/uring
    kernel/debug
    fs/procfs
    kernel/core_dump
    kernel/check
    kernel/boot
""".split()  # noqa: SIM905

# A file, the file that it uses, and how.
Use = tuple[str, str, str]


def height_of(path: str) -> int:
    for height, folder in enumerate(LAYERS):
        if path.startswith(f"{folder}/"):
            return height
    sys.exit(f"{path} is in no layer: add its folder to {Path(__file__).name}")


def sources(root: Path) -> list[str]:
    return sorted(
        str(path.relative_to(root))
        for top in ("kernel", "vm", "fs")
        for path in (root / top).rglob("*")
        if path.suffix in (".cc", ".hh", ".h", ".S")
    )


def includes(root: Path) -> Iterator[Use]:
    for source in sources(root):
        height_of(source)
        text = (root / source).read_text()
        for header in re.findall(r'(?m)^\s*#\s*include\s*["<]((?:kernel|vm|fs)/[^">]*)', text):
            yield source, header, f"includes {header}"


def links(root: Path, objects: Path) -> Iterator[Use]:
    """A symbol that several files define, as they do an inline function, belongs to the lowest."""
    built = [f"{source}.o" for source in sources(root) if (objects / f"{source}.o").exists()]
    if not built:
        sys.exit(f"{objects} has no object files: build the kernel first")
    command = ["nm", "--print-file-name", "--extern-only", "--demangle", *built]
    listing = subprocess.run(command, cwd=objects, check=True, stdout=subprocess.PIPE, text=True)
    definers, users = defaultdict(list), []
    for source, kind, symbol in re.findall(r"(?m)^(\S+)\.o:[0-9a-f ]* (\w) (.*)", listing.stdout):
        if kind in "Uvw":
            users.append((source, symbol))
        else:
            definers[symbol].append(source)
    for source, symbol in users:
        if definer := min(definers[symbol], key=height_of, default=None):
            yield source, definer, f"uses {symbol}, of {definer}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("objects", type=Path, help="the kernel's object files, as in build/kernel")
    parser.add_argument("--root", type=Path, default=Path(__file__).resolve().parents[1])
    arguments = parser.parse_args()
    uses = [*includes(arguments.root), *links(arguments.root, arguments.objects)]
    upward = [f"{user} {how}" for user, used, how in uses if height_of(used) > height_of(user)]
    sys.exit("\n".join(f"{line}, which is in a higher layer" for line in upward) or 0)


if __name__ == "__main__":
    main()
