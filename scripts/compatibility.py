"""Writes docs/compatibility.md, from the kernel's source and from the survey in flags.py."""

import argparse
import re
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import flags
from abel.base.paths import ROOT
from flags import Finding, Verdict

PATH = ROOT / "docs/compatibility.md"
LINUX_CALLS = next(Path("/usr/include").glob("**/asm/unistd_64.h"))
LINUX_VERSION = Path("/usr/include/linux/version.h")

DECLARATION = re.compile(r"^(?:\[\[[\w:, ]+\]\] )?(?:REPEATABLE_)?SYSCALL\((\w+)", re.MULTILINE)
REFUSAL = re.compile(r'\bUNIMPLEMENTED\(\s*(\w+),\s*"([^"]+)",\s*"([^"]+)"\)')

# Linux keeps their numbers, and answers ENOSYS too.
RETIRED = {
    *("_sysctl", "afs_syscall", "create_module", "epoll_ctl_old", "epoll_wait_old"),
    *("get_kernel_syms", "get_thread_area", "getpmsg", "lookup_dcookie", "nfsservctl", "putpmsg"),
    *("query_module", "security", "set_thread_area", "tuxcall", "uselib", "vserver"),
}

HEADINGS = {
    Verdict.OBEYED: "Obeyed",
    Verdict.HINT: "Hints",
    Verdict.UNIMPLEMENTED: "Lacking",
    Verdict.IGNORED_BY_LINUX: "Ignored, as on Linux",
    Verdict.REFUSED_BY_LINUX: "Refused, as on Linux",
    **{fault: fault.value.capitalize() for fault in flags.FAULTS},
}

PAGE = """\
# System calls

`make compatibility` generates this page. It covers the calls and the names in the headers of
{headers}. A call that is newer than those fails with `ENOSYS`.

Abel has {present} of the {total} system calls of Linux on x86-64. When a program asks for an absent
call, or for a missing part of one, it gets an error, the kernel logs the request once, and
`abel run` ends by naming it on standard error.

## In part

| Calls | What is missing | Error |
|---|---|---|
{partial}

## Absent

These fail with `ENOSYS`.

{absent}

## Present

These have no part that is known to be missing.

{whole}

## Abel's own

{own}: see [extensions](extensions/README.md).

## Flag by flag

The programs in `user/flags` tried each of these {names:,} names as root, on Abel and on Linux. A
probe makes one of the calls in its heading, on one kind of object. It shows that a name is handled;
the [guest tests](guest-tests.md) and the [fuzzer](fuzzing.md) check that it is handled correctly.

| Verdict | Meaning |
|---|---|
| Obeyed | Abel accepts it, and the kernel's source acts on it. |
| Hints | It is only advice, and Abel may do nothing. `scripts/flags.toml` gives the reasons. |
| Lacking | Abel refuses it, and names what is missing. |
| Ignored, as on Linux | It means nothing to this call on either kernel. |
| Refused, as on Linux | Both kernels answer the probe with the same error. |

Any other outcome fails `tests/guest/test_flags.py`.

{families}
"""


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))


def headers() -> str:
    numbers = re.findall(r"_(?:MAJOR|PATCHLEVEL) (\d+)", LINUX_VERSION.read_text())
    return f"Linux {'.'.join(numbers)}"


def _families(findings: Sequence[Finding]) -> Iterator[str]:
    in_order = sorted(findings, key=lambda finding: finding.family.title)
    for family, members in groupby(in_order, lambda finding: finding.family):
        names = defaultdict(list)
        for finding in members:
            names[finding.verdict].append(finding.name)
        _, colon, subject = family.title.partition(":")
        yield f"### {', '.join(family.calls)}{colon}{subject}"
        yield "\n".join(
            textwrap.fill(f"- **{heading}:** {listed(names[verdict])}", 100, subsequent_indent="  ")
            for verdict, heading in HEADINGS.items()
            if verdict in names
        )


def page(findings: Sequence[Finding]) -> str:
    source = "\n".join(flags.kernel_sources())
    declared = set(DECLARATION.findall(source))
    linux = set(re.findall(r"#define __NR_(\w+)", LINUX_CALLS.read_text())) - RETIRED

    gaps = defaultdict(set)
    for error, calls, what in REFUSAL.findall(source):
        gaps[what, error] |= set(calls.split())
    partial = set().union(*gaps.values())
    if unknown := partial - declared:
        raise SystemExit(f"UNIMPLEMENTED names calls that do not exist: {listed(unknown)}")
    # Code that several calls share may name only some of them.
    wanting = {Verdict.UNIMPLEMENTED, *flags.FAULTS}
    others = {call for each in findings if each.verdict in wanting for call in each.family.calls}
    gaps["some of the names that are listed [below](#flag-by-flag)", ""] = others - partial
    partial |= others
    rows = (
        f"| {listed(calls)} | {what} | {listed(error.split())} |"
        for (what, error), calls in gaps.items()
        if calls
    )
    return PAGE.format(
        headers=headers(),
        names=len(findings),
        families="\n\n".join(_families(findings)),
        present=len(declared & linux),
        total=len(linux),
        partial="\n".join(sorted(rows)),
        absent=textwrap.fill(listed(linux - declared), 100),
        whole=textwrap.fill(listed(declared & linux - partial), 100),
        own=listed(declared - linux),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", action="store_true", help="only list the faults")
    arguments = parser.parse_args()
    findings = flags.survey()
    if not arguments.faults:
        PATH.write_text(page(findings))
    faults = [finding for finding in findings if finding.verdict in flags.FAULTS]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
