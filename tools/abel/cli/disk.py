"""`abel disk`: disk images for `abel run --disk`, and the cost of work on one."""

import argparse
import re
import sys
from pathlib import Path

from abel import qemu
from abel.apps import disk
from abel.cli import options
from abel.guest import disks


def _size(text: str) -> int:
    found = re.fullmatch(r"(\d{1,12}(?:\.\d+)?)([KMGT])(?:i?B)?", text, re.IGNORECASE)
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 64M or 2G")
    size = int(float(found[1]) * (1 << 10 * (1 + "KMGT".index(found[2].upper()))))
    if size > 1 << 60:
        raise argparse.ArgumentTypeError(f"{text} is more than ext4 can hold")
    return size


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser("disk", help="make a disk image, or measure work on one")
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    create = actions.add_parser(
        "create",
        help="make an ext4 image",
        description="Make a sparse ext4 image with mke2fs. An existing file is never replaced.",
    )
    create.add_argument("image", type=options.path_name, metavar="IMAGE")
    create.add_argument("size", type=_size, metavar="SIZE", help="such as 64M or 2G")
    create.add_argument(
        "--from",
        dest="source",
        type=options.path_name,
        metavar="FOLDER",
        help="fill it with a copy of this folder",
    )
    create.set_defaults(handler=_create)

    bench = actions.add_parser(
        "bench",
        help="measure work on an ext4 disk, on Abel and on Linux",
        description="Count each workload's kernel instructions and its requests to a fresh disk, "
        "time it, check its result, and write results.csv.",
    )
    options.add_selection(bench, disk.WORKLOADS, "WORKLOAD")
    length = bench.add_mutually_exclusive_group()
    length.add_argument("--quick", action="store_true", help="time an eighth of the work, once")
    length.add_argument("--count-only", action="store_true", help="take no times")
    options.add_results_directory(bench, "disk")
    bench.set_defaults(handler=_bench)


def _create(arguments: argparse.Namespace) -> int:
    filling = ["-d", arguments.source] if arguments.source else []
    disks.create(Path(arguments.image), arguments.size, filling)
    return 0


def _bench(arguments: argparse.Namespace) -> int:
    from abel.apps import disk_report
    from abel.apps.measure import TIMED_RUNS

    chosen = [disk.WORKLOADS[name] for name in dict.fromkeys(arguments.only or disk.WORKLOADS)]
    kernels = [arguments.kernel] if arguments.kernel else qemu.KERNELS
    timed_runs = 0 if arguments.count_only else 1 if arguments.quick else TIMED_RUNS
    directory = options.results_directory(arguments, "disk")
    results = disk.measure(kernels, chosen, arguments.quick, timed_runs)
    disk_report.publish(results, directory)
    for failure in results.failures:
        print(f"\n{failure}", file=sys.stderr)
    return int(bool(results.failures))
