"""`abel calibrate`: a machine file for this host, and the model's error on it."""

import argparse
import os
import platform
from typing import TYPE_CHECKING

from abel import qemu
from abel.base.errors import AbelError
from abel.cli import options

if TYPE_CHECKING:
    from abel.calibrate.topology import Topology


def register(subparsers: options.Subparsers) -> None:
    parser = subparsers.add_parser(
        "calibrate",
        help="measure this host, and check the model against its real cores",
        description="Measure this host's caches, memory and transfers between cores, and write "
        "machine.json for `abel scale --machine`. Then time small workloads on its real cores, "
        "model the same program, print the error, and write results.csv for `abel plot`.",
    )
    options.add_core_counts(parser, "2, one die and all; 1 is always added")
    parser.add_argument(
        "--passes",
        type=options.positive,
        default=9,
        metavar="N",
        help="time everything this often, and take the median (default: %(default)s)",
    )
    modelling = parser.add_mutually_exclusive_group()
    modelling.add_argument(
        "--kernel", choices=qemu.KERNELS, help="trace the workloads on this one (default: abel)"
    )
    modelling.add_argument(
        "--measure-only", action="store_true", help="model nothing, and so do without QEMU"
    )
    options.add_results_directory(parser, "calibrate")
    parser.set_defaults(handler=_calibrate)


def _core_counts(arguments: argparse.Namespace, host: "Topology") -> list[int]:
    most = min(len(host.cpus), qemu.MAXIMUM_CPUS)
    counts = sorted({1, *(arguments.cores or (2, min(len(host.dies[0]), most), most))})
    if counts[-1] > most:
        raise AbelError(f"--cores asks for {counts[-1]} cores, and this host offers {most}")
    if counts == [1]:
        raise AbelError("--cores needs a number above 1, to compare with one core")
    return counts


def _calibrate(arguments: argparse.Namespace) -> int:
    # Imported here, so that other commands do not wait for the ELF reader.
    from abel.calibrate import machine, native, report, topology, workloads
    from abel.report.progress import showing_progress
    from abel.scale import machines

    if platform.machine() != "x86_64":
        raise AbelError(f"calibrating needs an x86-64 host, and this is {platform.machine()}")
    host = topology.read(os.sched_getaffinity(0))
    counts = _core_counts(arguments, host)
    directory = options.results_directory(arguments, "calibrate")
    probes = machine.Probes(host)
    runs = {
        workload: {cores: workloads.native_run(workload, host.cpus[:cores]) for cores in counts}
        for workload in workloads.WORKLOADS
    }
    with showing_progress(arguments.passes) as progress:

        def on_pass(number: int) -> None:
            progress.stage(f"timing this host, pass {number + 1}")
            progress.advance(number < arguments.passes)

        everything = [*probes.runs, *(run for each in runs.values() for run in each.values())]
        samples = native.sample(everything, host.pairs[0], arguments.passes, on_pass)
    model = probes.model(topology.processor_name(), samples)
    comparisons = [
        report.Comparison(
            workload, {cores: workloads.measured_rates(run, samples) for cores, run in each.items()}
        )
        for workload, each in runs.items()
    ]
    # These are kept even if modelling fails.
    machines.save(model, directory / "machine.json")
    report.write_csv(comparisons, model, directory / "results.csv")
    report.show_machine(model)
    report.warn_of_noise(samples)

    if not arguments.measure_only:
        with showing_progress(len(counts)) as progress:
            for cores in counts:
                progress.stage(f"modelling the workloads on {cores}")
                kernel: qemu.Kernel = arguments.kernel or "abel"
                rates = workloads.modelled_rates(kernel, workloads.WORKLOADS, cores, model)
                for each in comparisons:
                    each.modelled[cores] = rates[each.workload]
                progress.advance()
        report.write_csv(comparisons, model, directory / "results.csv")
        for cores in counts[1:]:
            report.show_errors(comparisons, cores)
    print(f"Wrote machine.json and results.csv in {directory}")
    return 0
