"""`abel fuzz`: random programs of system calls, run in a disposable guest."""

import argparse
import sys
import textwrap
from itertools import count, islice
from pathlib import Path

from abel import qemu
from abel.base.errors import AbelError
from abel.base.paths import build_directory, built
from abel.cli import options
from abel.fuzz import crashes, differences
from abel.fuzz.encoding import from_text, to_text

PROGRAMS_PER_BOOT = 500
CALLS_PER_PROGRAM = 100  # roughly
COMPARED_PROGRAMS_PER_BOOT = 2000
COMPARED_CALLS_PER_PROGRAM = 45  # without races


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "fuzz",
        help="search for system calls that break the kernel",
        description="Run random programs until one panics Abel, hangs it or makes it lose memory. "
        "Shrink what is found, save it in build/fuzz, and exit with status 1.",
    )
    add = parser.add_argument
    add(
        "--calls",
        type=options.positive,
        default=100_000,
        metavar="N",
        help="stop after about this many (default: %(default)s)",
    )
    add("--seed", type=int, default=1, metavar="N", help="default: %(default)s")
    add("--cpus", type=options.cpu_count, metavar="N", help="vCPUs (default: 2; to compare, 1)")
    add(
        "--subjects",
        type=lambda text: text.split(","),
        default=[],
        metavar="A,B",
        help="only these families of calls, such as files,pipes (default: all)",
    )
    options.add_sanitized_option(parser)
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--compare", action="store_true", help="search for differences from Linux instead")
    mode("--inject", action="store_true", help="fail each allocation in turn; implies --sanitized")
    add(
        "--slowfs",
        nargs="?",
        const="fail=50",
        metavar="OPTIONS",
        help="run in a file system that answers late and sometimes fails (default: %(const)s)",
    )
    add("--ext4", action="store_true", help="run on a fresh disk")
    add("--keep-going", action="store_true", help="save every kind of finding, and shrink none")
    add("--coverage", action="store_true", help="say which lines of the kernel ran")
    add(
        "--replay",
        type=Path,
        metavar="FILE",
        help="run these programs; with --compare, show each result",
    )
    parser.set_defaults(handler=_fuzz)


def _replay(machine: qemu.Machine, arguments: argparse.Namespace, hazards: crashes.Hazards) -> int:
    path: Path = arguments.replay
    programs = from_text(path.read_text(errors="replace"))
    if not programs:
        raise AbelError(f"{path} holds no program")
    if arguments.compare:
        return int(differences.show(machine, programs, on_disk=arguments.ext4))
    finding = crashes.run_batch(machine, programs, hazards).finding
    print(finding.report if finding else "nothing went wrong")
    return int(finding is not None)


def _save(finding: crashes.Finding, path: Path) -> None:
    report = textwrap.indent(finding.report.strip(), "# ", lambda _: True)
    path.write_text(f"{report}\n{to_text(finding.programs)}")


def _fuzz(arguments: argparse.Namespace) -> int:
    sanitized = arguments.sanitized or arguments.inject
    cpus = arguments.cpus or (1 if arguments.compare else 2)
    machine = qemu.Machine(cpus=cpus, memory_mib=256, sanitized=sanitized)
    if arguments.compare and arguments.coverage:
        raise AbelError("give --compare or --coverage, not both")
    if arguments.slowfs is not None and (arguments.compare or arguments.inject or arguments.ext4):
        raise AbelError("--slowfs goes with none of --compare, --inject and --ext4")
    if arguments.ext4 and arguments.inject:
        raise AbelError("give --ext4 or --inject, not both")
    hazards = crashes.Hazards(arguments.inject, arguments.slowfs, arguments.ext4)
    if arguments.replay:
        return _replay(machine, arguments, hazards)

    folder = build_directory() / "fuzz"
    folder.mkdir(parents=True, exist_ok=True)
    paths = (folder / f"seed-{arguments.seed}-{number}.txt" for number in count(1))
    search = (
        differences.Search(machine, arguments.seed, arguments.subjects, on_disk=arguments.ext4)
        if arguments.compare
        else crashes.Search(machine, arguments.seed, arguments.subjects, hazards)
    )
    most, calls_in_each = (
        (COMPARED_PROGRAMS_PER_BOOT, COMPARED_CALLS_PER_PROGRAM)
        if arguments.compare
        else (PROGRAMS_PER_BOOT, CALLS_PER_PROGRAM)
    )
    findings = 0
    while search.calls < arguments.calls and (arguments.keep_going or not findings):
        before = search.calls
        found = search.step(min(most, 1 + (arguments.calls - before) // calls_in_each))
        saved = list(islice(paths, len(found)))
        findings += len(found)
        for finding, path in zip(found, saved, strict=True):
            _save(finding, path)
            print(f"{path}: {finding.report.strip()}", flush=True)
        if found and not arguments.keep_going:
            print("Shrunk:")
            for finding, path in zip(search.shrunk(found), saved, strict=True):
                _save(finding, path)
                print(f"{path.read_text().strip()}\n")
        if search.calls == before and found:
            break
        print(f"{search.calls} calls", file=sys.stderr)

    print(f"{search.calls} system calls, {findings} findings")
    if arguments.inject and isinstance(search, crashes.Search):
        print(f"{search.failures} allocations failed on purpose")
    if arguments.coverage and isinstance(search, crashes.Search):
        from abel.fuzz import coverage  # here, so that other commands do not wait for pyelftools

        coverage.publish(
            built(f"{qemu.kernel_stem(machine)}.debug"), search.reached, folder / "missed.txt"
        )
    return int(findings > 0)
