"""How one program's speed depends on its cores, under one kernel on one modelled machine."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from abel import qemu
from abel.mtrace.images import images_in
from abel.scale import causes
from abel.scale.causes import Finding
from abel.scale.machines import Model
from abel.scale.predict import Prediction
from abel.scale.replay import Replay

STRAIGHT = 0.9  # a curve bends if its cores keep less of their speed than this
SMALLEST_SHARE = 0.005  # of the time, for a cause to be named


class Point(NamedTuple):
    replay: Replay
    rate: float  # operations a second on each core, or 0 if the program marks none
    findings: Sequence[Finding]


@dataclass(frozen=True)
class Curve:
    kernel: qemu.Kernel
    benchmark: str
    mode: str
    model: Model
    points: Mapping[int, Point]  # by the number of cores, in ascending order

    @property
    def name(self) -> str:
        return f"{self.benchmark} {self.mode}".strip()

    @property
    def has_operations(self) -> bool:
        return all(point.rate for point in self.points.values())

    def speedup(self, cores: int) -> float:
        """Over the fewest cores."""
        return self._speed(cores) / self._speed(min(self.points))

    @property
    def bends(self) -> bool:
        """A single point has nothing to be straight with."""
        fewest, most = min(self.points), max(self.points)
        return most > 1 and (fewest == most or self.speedup(most) < STRAIGHT * most / fewest)

    def causes(self, cores: int) -> list[Finding]:
        """The costliest first."""
        fewest = min(self.points)
        replay, base = self.points[cores].replay, self.points[fewest].replay
        work_ratio = self.speedup(cores) * replay.seconds / base.seconds
        found = [*self.points[cores].findings, *causes.growth(replay, base, work_ratio)]
        found.sort(key=lambda finding: -finding.share)
        return [finding for finding in found if finding.share >= SMALLEST_SHARE]

    def _speed(self, cores: int) -> float:
        point = self.points[cores]
        return point.rate * cores if self.has_operations else 1 / point.replay.seconds


def of_benchmarks(predictions: Sequence[Prediction]) -> list[Curve]:
    points: dict[tuple[qemu.Kernel, str, str, str], dict[int, Point]] = defaultdict(dict)
    models = {each.model.name: each.model for each in predictions}
    for kernel in dict.fromkeys(each.kernel for each in predictions):
        own = [each for each in predictions if each.kernel == kernel]
        explained = causes.explain(qemu.Machine(kernel), [e.replay for e in own], images_in({}))
        for each, findings in zip(own, explained, strict=True):
            key = kernel, each.workload.benchmark, each.workload.mode, each.model.name
            points[key][each.cores] = Point(each.replay, each.throughput, findings)
    return [
        Curve(kernel, benchmark, mode, models[model], dict(sorted(its_points.items())))
        for (kernel, benchmark, mode, model), its_points in points.items()
    ]
