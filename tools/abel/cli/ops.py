"""`abel ops`: the whole interface beside Linux, one operation at a time."""

import argparse
from pathlib import Path

from abel.base.errors import AbelError
from abel.base.paths import build_directory
from abel.bench.ops import catalog
from abel.cli import options

PARTS = ["costs", "hidden", "growth", "cpus", "memory"]


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "ops",
        help="measure single operations on Abel and on Linux",
        description="Count and time operations on both kernels, print them worst first, and write "
        f"CSV files and a plot into build/ops. The families are {', '.join(catalog.FAMILIES)}.",
    )
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="a family, a mode of callbench, or one with a size, such as pread:64K (default: all)",
    )
    parser.add_argument(
        "--part",
        action="append",
        choices=PARTS,
        help="costs beside Linux's; what instructions hide, such as TLB flushes; growth with size; "
        "growth from 1 CPU to 80; or memory. May be repeated (default: costs, and unless --quick, "
        "hidden)",
    )
    parser.add_argument(
        "--quick", action="store_true", help="time nothing, and use Linux's recorded counts"
    )
    parser.add_argument(
        "--record", action="store_true", help="make these the counts that the tests defend"
    )
    options.add_kvm_option(parser)
    parser.set_defaults(handler=_ops)


def _ops(arguments: argparse.Namespace) -> int:
    # Imported here, so that other commands do not wait for matplotlib.
    from abel.bench.ops import growth, hidden, memory

    parts = arguments.part or (["costs"] if arguments.quick else ["costs", "hidden"])
    if arguments.record and not {"costs", "hidden"} & set(parts):
        raise AbelError("--record needs --part costs or --part hidden")
    directory = build_directory() / "ops"
    directory.mkdir(parents=True, exist_ok=True)
    if "costs" in parts:
        _compare_costs(arguments, directory)
    if "hidden" in parts:
        counts = hidden.count(catalog.select(arguments.names), recount_linux=not arguments.quick)
        hidden.show(counts)
        hidden.save(counts, directory)
        if arguments.record:
            hidden.record(counts["linux"])
    if "growth" in parts:
        growth.with_size(arguments.names, directory)
    if "cpus" in parts:
        growth.with_cpus(catalog.select(arguments.names), directory)
    if "memory" in parts:
        memory.compare(directory)
    print(f"Results are in {directory}")
    return 0


def _compare_costs(arguments: argparse.Namespace, directory: Path) -> None:
    from abel.bench.ops import costs, record

    operations = catalog.select(arguments.names)
    counts = costs.count(operations, recount_linux=not arguments.quick)
    times = {} if arguments.quick else costs.time(operations, arguments.kvm)
    found = costs.worst_first(counts, times)
    costs.show(found, record.read())
    if times:
        print(f"Times were taken under {'KVM' if arguments.kvm else 'emulation'}.")
    costs.save(found, directory)
    if arguments.record:
        record.update(counts)
