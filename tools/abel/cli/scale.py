"""`abel scale`: how a program's speed would grow with its cores, modelled from traces."""

import argparse
import gc
import sys
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from abel import qemu
from abel.apps.catalog import APPLICATIONS
from abel.base.errors import AbelError
from abel.cli import options, span
from abel.guest import sources
from abel.guest.standard_input import Input
from abel.scale import machines
from abel.scale.plan import CORE_COUNTS, PROGRAM_CORE_COUNTS, QUICK_CORE_COUNTS, WORKLOADS

if TYPE_CHECKING:
    from abel.scale.curves import Curve
    from abel.scale.subjects import Subject

MEMORY_MIB = 4096
TIMEOUT = 3600
FOR_A_COMMAND = ("compile", "copy", "share", "package", "env", "skip", "duration", "name")
FOR_A_FRESH_MACHINE = ("memory", "timeout")


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "scale",
        help="model a program, or the benchmarks, on up to 255 cores",
        usage="%(prog)s [options] [-- COMMAND [ARGUMENT ...]]",
        description="Trace a command at each number of cores, which replaces {cores} in it, and "
        "replay the traces through a model of a large machine. Print the curve and why it bends, "
        "and write results.csv, causes.csv and plots. With no command, model the benchmarks.",
        epilog="Example: abel scale --cores 1,10,80 --compile pi.c -- ./pi {cores}",
    )
    listed = [",".join(map(str, counts)) for counts in (PROGRAM_CORE_COUNTS, CORE_COUNTS)]
    options.add_core_counts(parser, f"{listed[0]}, or for the benchmarks {listed[1]}")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="trace only 1, 10 and 80 cores, and an eighth of an application's work",
    )
    options.add_selection(
        parser, (name for each in WORKLOADS for name in each.names), "BENCHMARK[:MODE]"
    )
    parser.add_argument(
        "--application",
        action="append",
        choices=[*APPLICATIONS, "all"],
        metavar="NAME",
        help="model one of %(choices)s; may be repeated",
    )
    parser.add_argument(
        "--machine",
        type=options.path_name,
        action="append",
        metavar="NAME|FILE",
        help="xeon, opteron, or a file from `abel calibrate`; may be repeated (default: xeon, and "
        "for the benchmarks opteron too)",
    )
    parser.add_argument(
        "--top",
        type=options.positive,
        default=3,
        metavar="N",
        help="print this many causes for each curve that bends (default: %(default)s)",
    )
    options.add_results_directory(parser, "scale")
    _add_command_options(parser)
    parser.set_defaults(handler=_scale)


def _add_command_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--compile",
        type=lambda text: Path(options.path_name(text)),
        action="append",
        default=[],
        metavar="SOURCE",
        help="compile a C or C++ file, with $CFLAGS or $CXXFLAGS, into a program of the same name "
        "in the guest's working directory; may be repeated",
    )
    options.add_file_options(parser)
    span.add_options(parser)
    parser.add_argument("--name", help="what to call the results (default: the program's name)")
    parser.add_argument(
        "--memory", type=options.memory_size, metavar="SIZE", help="RAM (default: 4G)"
    )
    parser.add_argument(
        "--timeout",
        type=options.seconds,
        metavar="SECONDS",
        help=f"the host's time that one run may take, boot included (default: {TIMEOUT})",
    )
    options.add_command(parser)


def _refuse_what_would_be_ignored(arguments: argparse.Namespace) -> None:
    if sum(map(bool, (arguments.command, arguments.application, arguments.only))) > 1:
        raise AbelError("give only one of a command, --application and --only")
    if arguments.quick and arguments.cores and not arguments.application:
        raise AbelError("--quick chooses the numbers of cores: give it or --cores, not both")
    if not arguments.command:
        for name in FOR_A_COMMAND + FOR_A_FRESH_MACHINE * (not arguments.application):
            if getattr(arguments, name):
                raise AbelError(f"--{name} is for a command: give one after --")


def _models(names: Sequence[str]) -> list[machines.Model]:
    from abel.scale.subjects import plain_name

    models = [machines.load(name) for name in dict.fromkeys(names)]
    if len({plain_name(model.name).lower() for model in models}) < len(models):
        raise AbelError("two of the machines have the same name: change it in one of their files")
    return models


def _subjects(arguments: argparse.Namespace) -> list["Subject"]:
    from abel.apps import scaling
    from abel.scale.subjects import command_subject, plain_name

    if chosen := arguments.application:
        names = APPLICATIONS if "all" in chosen else dict.fromkeys(chosen)
        return [scaling.subject(APPLICATIONS[name], arguments.quick) for name in names]
    command = options.command_from(arguments)
    name = plain_name(PurePosixPath(command[0]).name) or "command"
    if arguments.name is not None and (name := plain_name(arguments.name)) != arguments.name:
        raise AbelError(f"--name takes a short word of letters, digits and dashes: try {name!r}")
    files = {**options.files_from(arguments), **sources.files_for(arguments.compile)}
    return [command_subject(name or "command", command, files, span.chosen(arguments))]


def _scale(arguments: argparse.Namespace) -> int:
    _refuse_what_would_be_ignored(arguments)
    gc.set_threshold(100_000)  # or collecting takes half the time of reading the kernel's DWARF
    kernels = [arguments.kernel] if arguments.kernel else qemu.KERNELS
    cores = arguments.cores or (QUICK_CORE_COUNTS if arguments.quick else None)
    if arguments.command or arguments.application:
        return _scale_programs(arguments, kernels, cores or PROGRAM_CORE_COUNTS)
    return _scale_benchmarks(arguments, kernels, cores or CORE_COUNTS)


def _scale_benchmarks(
    arguments: argparse.Namespace, kernels: Sequence[qemu.Kernel], cores: Sequence[int]
) -> int:
    # Imported here, so that other commands do not wait for matplotlib.
    from abel.scale import curves, predict, report

    workloads = [
        each for each in WORKLOADS if not arguments.only or set(each.names) & set(arguments.only)
    ]
    models = _models(arguments.machine) if arguments.machine else machines.MODELS
    directory = options.results_directory(arguments, "scale")
    found = curves.of_benchmarks(predict.predict(kernels, workloads, cores, models))
    report.show_summary(found)
    report.show_causes((curve for curve in found if curve.model == models[0]), arguments.top)
    _publish(found, directory, arguments)
    return 0


def _scale_programs(
    arguments: argparse.Namespace, kernels: Sequence[qemu.Kernel], cores: Sequence[int]
) -> int:
    from abel.scale import report, subjects

    models = _models(arguments.machine or ["xeon"])
    chosen = _subjects(arguments)
    directory = options.results_directory(arguments, "scale")
    memory, timeout = arguments.memory or MEMORY_MIB, arguments.timeout or TIMEOUT
    stdin = Input.of_process() if arguments.command else None
    shares = options.shares_from(arguments)
    guests = [
        qemu.Machine(each, 1, memory, timeout, stdin=stdin, shares=shares) for each in kernels
    ]
    study = subjects.study(chosen, guests, cores, models)
    if study.curves:
        report.show_points(study.curves)
        report.show_causes(study.curves, arguments.top)
        (directory / "output.txt").write_bytes(study.transcript)
        _publish(study.curves, directory, arguments)
    if study.failures:
        sys.stdout.flush()
        raise AbelError("\nabel: ".join(study.failures))
    return 0


def _publish(curves: Sequence["Curve"], directory: Path, arguments: argparse.Namespace) -> None:
    from abel.scale import report

    if not arguments.output:  # in a folder of the user's, nothing is ours to remove
        for stale in directory.glob(report.PLOTS):
            stale.unlink()
    report.write(curves, directory)
    report.show_limits(curves)
    print(f"All figures are modelled. Results and plots are in {directory}")
