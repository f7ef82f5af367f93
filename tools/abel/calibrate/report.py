"""Shows a host's latencies, and how far the model is from its real cores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median, quantiles

from abel.base.errors import warn
from abel.calibrate.native import USUAL_WITHIN, Samples
from abel.calibrate.workloads import Workload
from abel.report import tables
from abel.scale.machines import Model


@dataclass(frozen=True)
class Comparison:
    """Operations a second on all cores together, by the number of cores."""

    workload: Workload
    runs: Mapping[int, Sequence[float]]
    modelled: dict[int, float] = field(default_factory=dict)

    def measured(self, cores: int) -> float:
        return median(self.runs[cores])

    def measured_speedup(self, cores: int) -> float:
        return self.measured(cores) / self.measured(1)

    def modelled_speedup(self, cores: int) -> float:
        return self.modelled[cores] / self.modelled[1]

    def error(self, cores: int) -> float:
        """Of the speed-up. It is positive where the model flatters."""
        return self.modelled_speedup(cores) / self.measured_speedup(cores) - 1


def show_machine(model: Model) -> None:
    def row(name: str, cycles: float) -> list[str]:
        return [name, f"{cycles:,.1f}", f"{cycles / model.hertz * 1e9:,.1f}"]

    rows = [row("instruction", model.costs.instruction), row("atomic", model.costs.atomic)]
    rows += [
        row(f"level {level} cache, {cache.size >> 10:,} KiB", cache.latency)
        for level, cache in enumerate(model.caches, 1)
    ]
    for kind, by_distance in model.latencies._asdict().items():
        rows += [
            row(kind.replace("_", ", ") + f", distance {distance}" * (len(by_distance) > 1), cycles)
            for distance, cycles in enumerate(by_distance)
        ]
    rows += [row(f"TLB miss, past {model.tlb_entries} pages", model.costs.tlb_miss)]
    rows += [row("system call", model.costs.system_call), row("wake-up", model.costs.wake_up)]
    title = f"{model.name}, {model.cores} cores, {model.hertz / 1e9:.2f} GHz"
    tables.show(title, ["measured"], ["cycles", "ns"], rows)


def warn_of_noise(samples: Samples) -> None:
    low, *_, high = quantiles(samples.transfer_seconds, n=20)
    if high > USUAL_WITHIN * low:
        warn(
            f"a transfer took from {low * 1e9:.0f} to {high * 1e9:.0f} ns, as it does when "
            f"virtual CPUs move between dies. The figures are for the usual "
            f"{median(samples.transfer_seconds) * 1e9:.0f} ns, and leave out "
            f"{samples.discarded} runs."
        )
    for run in samples.unsteady:
        warn(f"{' '.join(run.command)} on {len(run.cpus)} was disturbed in every pass")
    if samples.others_running >= 1:
        warn(
            f"about {samples.others_running} other threads were running, which slows wake-ups and "
            "the last-level cache: calibrate again when the host is quiet"
        )


def show_errors(comparisons: Sequence[Comparison], cores: int) -> None:
    rows = [
        [
            each.workload.name,
            f"{1e9 / each.measured(1):,.1f}",
            f"{1e9 / each.modelled[1]:,.1f}",
            f"{each.measured_speedup(cores):.2f}",
            f"{each.modelled_speedup(cores):.2f}",
            f"{each.error(cores):+.0%}",
        ]
        for each in comparisons
    ]
    headings = ["ns on 1: measured", "modelled", "speed-up: measured", "modelled", "error"]
    tables.show(f"{cores} cores against one", ["workload"], headings, rows)
    everything = [abs(each.error(cores)) for each in comparisons]
    sharing = [abs(each.error(cores)) for each in comparisons if each.workload.shares]
    print(f"The median error of the speed-up on {cores} cores is {median(everything):.0%}", end="")
    print(f", and {median(sharing):.0%} among workloads that share.\n" if sharing else ".\n")


def write_csv(comparisons: Sequence[Comparison], model: Model, path: Path) -> None:
    """A row for each timed run. The first of each point has the modelled figure too."""
    columns = ["benchmark", "mode", "machine", "cores"]
    columns += ["ops_per_sec", "modelled_ops_per_sec_per_core", "timing"]
    rows = [
        [
            *(each.workload.name, "", model.name, cores, f"{rate:.1f}"),
            f"{each.modelled[cores] / cores:.1f}" if each.modelled and not number else "",
            f"timed on {model.name}",
        ]
        for each in comparisons
        for cores, rates in each.runs.items()
        for number, rate in enumerate(rates)
    ]
    tables.write_csv(path, columns, rows)
