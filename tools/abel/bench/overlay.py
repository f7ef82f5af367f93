"""Lays the results of several files over each other, in one plot for each benchmark."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from abel.base.errors import AbelError
from abel.bench.logs import Log, Rates, Series
from abel.bench.plan import NOTES
from abel.report import plot


@dataclass(frozen=True)
class _Found:
    file: str
    series: Series
    rates: Rates


def merged(logs: Sequence[Log]) -> Log:
    """As if the files were one, so that their rows for a point are repeated runs."""
    whole = Log(machines=[machine for log in logs for machine in log.machines])
    for log in logs:
        for series, rates in log.rates.items():
            for cores, runs in rates.items():
                whole.rates.setdefault(series, {}).setdefault(cores, []).extend(runs)
    return whole


def draw(logs: Mapping[str, Log], directory: Path, speedup: bool) -> Iterator[Path]:
    """`logs` are by their files' labels. Gives each plot's path once it is written."""
    for name, found in _by_plot(logs).items():
        benchmark = found[0].series.benchmark
        curves = [_curve(each, _source(each, found), speedup) for each in found]
        notes = [machine for each in found for machine in logs[each.file].machines]
        notes += [*_method(found), NOTES.get(benchmark, "")]
        unit = "speed-up over the first point" if speedup else "operations / second / core"
        path = directory / f"{name}.svg"
        plot.scaling(path, benchmark, unit, curves, "\n".join(dict.fromkeys(notes)).strip())
        yield path


def _by_plot(logs: Mapping[str, Log]) -> dict[str, list[_Found]]:
    """A benchmark that is modelled on several machines has a plot for each."""
    benchmarks = defaultdict(list)
    for file, log in logs.items():
        for series, rates in log.rates.items():
            benchmarks[series.benchmark].append(_Found(file, series, rates))
    plots: dict[str, list[_Found]] = defaultdict(list)
    for benchmark, found in benchmarks.items():
        models = dict.fromkeys(_model_word(each.series) for each in found if each.series.modelled)
        if len(models) < 2:
            plots[benchmark] += found
            continue
        for model in models:
            plots[f"{benchmark}-{model}"] += [
                each
                for each in found
                if not each.series.modelled or _model_word(each.series) == model
            ]
    return plots


def _model_word(series: Series) -> str:
    return "-".join(re.findall(r"\w+", series.machine.lower()))[:60]


def _source(this: _Found, found: Sequence[_Found]) -> str:
    """What the legend needs, beside the kernel and the mode, to tell a curve from the others."""
    alike = Counter(
        each.file
        for each in found
        if each.series._replace(machine=this.series.machine) == this.series
    )
    file = this.file if this.series.kernel is None or len(alike) > 1 else ""
    machine = this.series.machine if alike[this.file] > 1 else ""
    return ": ".join(filter(None, (file, machine)))


def _curve(found: _Found, source: str, speedup: bool) -> plot.Curve:
    series, rates = found.series, found.rates
    first = median(rates[min(rates)])
    if speedup and not first:
        raise AbelError(f"{found.file}: {series.benchmark} {series.mode} starts at a rate of 0")
    runs = {
        cores: [rate / (first if speedup else cores) for rate in its_runs]
        for cores, its_runs in rates.items()
    }
    points = {cores: median(values) for cores, values in runs.items()}
    spread = {cores: (min(each), max(each)) for cores, each in runs.items() if len(each) > 1}
    return plot.Curve(series.kernel, series.mode, points, source, series.modelled, spread)


def _method(found: Sequence[_Found]) -> Iterator[str]:
    for each in found:
        if each.series.modelled:
            machine = each.series.machine and f", with the latencies of {each.series.machine}"
            yield f"Pale curves are modelled, not measured{machine}."
    counts = sorted({len(runs) for each in found for runs in each.rates.values()} - {1})
    if counts:
        runs = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
        yield f"A point with a bar is the median of {runs} runs. The bar spans them all."
