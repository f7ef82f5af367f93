"""`abel crash`: the crash tester."""

import argparse
import random
import tempfile
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

from abel import qemu
from abel.base.paths import build_directory
from abel.cli import options
from abel.crash import tester, workloads
from abel.crash.tester import Setting

WORKLOADS_PER_BOOT = 100
LONGER_SCRIPTS = 2000  # of which about one in five can run
SETTINGS = (Setting(1024, "nvme"), Setting(4096, "virtio"), Setting(1024, "virtio", at_once=3))


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "crash",
        help="check ext4 after simulated power cuts",
        description="Run small workloads on a recorded disk, rebuild each state in which a power "
        "cut could leave it, and check those with e2fsck and against what fsync had promised.",
    )
    parser.add_argument(
        "--workloads",
        type=options.positive,
        metavar="N",
        help="run a random sample of this size (default: all, which takes about half an hour)",
    )
    parser.add_argument("--seed", type=int, default=1, help="(default: %(default)s)")
    options.add_build_options(parser)
    parser.set_defaults(handler=_crash)


def _batches(scripts: Sequence[list[str]], most: int | None) -> Iterator[list[workloads.Workload]]:
    usable = islice(filter(None, map(workloads.modelled, scripts)), most)
    while batch := list(islice(usable, WORKLOADS_PER_BOOT)):
        yield batch


def _crash(arguments: argparse.Namespace) -> int:
    dice = random.Random(arguments.seed)
    scripts = workloads.scripts(LONGER_SCRIPTS, dice)
    dice.shuffle(scripts)
    machine = qemu.Machine(cpus=2, timeout=600, dev=arguments.dev, sanitized=arguments.sanitized)
    done = images = 0
    with tempfile.TemporaryDirectory() as name:
        for batch, setting in zip(_batches(scripts, arguments.workloads), cycle(SETTINGS)):
            for crash in tester.crashes(machine, batch, setting, Path(name), dice):
                images += 1
                if fault := tester.fault_in(crash, batch, Path(name)):
                    kept = build_directory() / "crash.img"
                    kept.write_bytes(crash.image)
                    print(f"{fault}\nThe image, before recovery, is {kept}.")
                    return 1
            done += len(batch)
            print(f"{done} workloads, {images} crash images, no fault", flush=True)
    return 0
