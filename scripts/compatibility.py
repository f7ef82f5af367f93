"""Prints docs/compatibility.md, from the kernel's SYSCALL declarations and LACKING refusals."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LINUX_CALLS = next(Path("/usr/include").glob("**/asm/unistd_64.h"))

DECLARATION = re.compile(r"^(?:\[\[[\w:, ]+\]\] )?(?:REPEATABLE_)?SYSCALL\((\w+)", re.MULTILINE)
REFUSAL = re.compile(r'^(?! *//).*\bLACKING\(\s*(\w+),\s*"([^"]+)",\s*"([^"]+)"\)', re.MULTILINE)

# Linux keeps their numbers, and answers ENOSYS too.
RETIRED = {
    *("_sysctl", "afs_syscall", "create_module", "epoll_ctl_old", "epoll_wait_old"),
    *("get_kernel_syms", "get_thread_area", "getpmsg", "lookup_dcookie", "nfsservctl", "putpmsg"),
    *("query_module", "security", "set_thread_area", "tuxcall", "uselib", "vserver"),
}

PAGE = """\
# System calls

`scripts/compatibility.py` generates this page from the kernel's source, and `make format` runs it.

Abel has {present} of the {total} system calls of Linux on x86-64. When a program asks for an absent
call, or for a missing part of one, it gets an error, the kernel logs the request once, and
`abel run` ends by naming it on standard error.

## In part

| Calls | What is missing | Error |
|---|---|---|
{partial}

## Absent

These fail with `ENOSYS`, as does any call that is not on this page.

{absent}

## Present

{whole}

## Abel's own

{own}: see [extensions](extensions/README.md).
"""


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))


def page() -> str:
    paths = [path for folder in ("kernel", "vm", "fs") for path in (ROOT / folder).rglob("*.cc")]
    source = "\n".join(path.read_text() for path in sorted(paths))
    declared = set(DECLARATION.findall(source))
    linux = set(re.findall(r"#define __NR_(\w+)", LINUX_CALLS.read_text())) - RETIRED

    gaps = defaultdict(set)
    for error, calls, what in REFUSAL.findall(source):
        gaps[what, error] |= set(calls.split())
    partial = set().union(*gaps.values())
    if unknown := partial - declared:
        raise SystemExit(f"LACKING names calls that do not exist: {listed(unknown)}")
    rows = (f"| {listed(calls)} | {what} | `{error}` |" for (what, error), calls in gaps.items())
    return PAGE.format(
        present=len(declared & linux),
        total=len(linux),
        partial="\n".join(sorted(rows)),
        absent=textwrap.fill(listed(linux - declared), 100),
        whole=textwrap.fill(listed(declared & linux - partial), 100),
        own=listed(declared - linux),
    )


if __name__ == "__main__":
    print(page(), end="")
