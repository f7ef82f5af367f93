"""Models any command, in a fresh machine of each size."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

from abel import qemu
from abel.base.errors import AbelError
from abel.guest import job
from abel.mtrace.images import images_in
from abel.mtrace.span import WHOLE, Span
from abel.report.progress import Progress, showing_progress
from abel.scale import causes, predict
from abel.scale.curves import Curve, Point
from abel.scale.machines import Model
from abel.scale.replay import Replay

PLACEHOLDER = "{cores}"
LONGEST_NAME = 60
NOT_RUNNABLE = (126, 127)  # statuses after which no other run would do better


class Job(NamedTuple):
    command: Sequence[str]
    files: job.Files
    operations: int = 0  # that it is known to do, though it marks none


@dataclass(frozen=True)
class Subject:
    name: str
    job_for: Callable[[int], Job]  # given the number of cores
    span: Span | None = WHOLE  # None if the command calls mtrace-run itself


def command_subject(name: str, command: Sequence[str], files: job.Files, span: Span) -> Subject:
    def job_for(cores: int) -> Job:
        return Job([word.replace(PLACEHOLDER, str(cores)) for word in command], files)

    return Subject(name, job_for, span)


def plain_name(text: str) -> str:
    """One that can name a file, and that `abel plot` reads back."""
    return "-".join(re.findall(r"[\w+]+", text))[:LONGEST_NAME].rstrip("-")


@dataclass
class Study:
    curves: list[Curve] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    transcript: bytearray = field(default_factory=bytearray)  # what the commands printed


def study(
    subjects: Sequence[Subject],
    machines: Sequence[qemu.Machine],
    core_counts: Sequence[int],
    models: Sequence[Model],
) -> Study:
    """There is a machine for each kernel. A run that fails ends its curve, but not the others."""
    result = Study()
    with showing_progress(len(subjects) * len(machines) * len(core_counts)) as progress:
        for subject, machine in product(subjects, machines):
            windows = _model_sizes(subject, machine, core_counts, models, result, progress)
            result.curves += _curves(subject, machine, models, windows)
    return result


# By the number of cores, and then for each window, a replay on each model.
Windows = dict[int, list[list[Replay]]]


def _model_sizes(
    subject: Subject,
    machine: qemu.Machine,
    core_counts: Sequence[int],
    models: Sequence[Model],
    result: Study,
    progress: Progress,
) -> Windows:
    windows: Windows = {}
    for cores in core_counts:
        stage = f"{qemu.KERNEL_NAMES[machine.kernel]}: {subject.name} on {cores_text(cores)}"
        progress.stage(stage)
        command, files, _ = subject.job_for(cores)
        result.transcript += f"== {stage}: {shlex.join(command)}\n".encode(errors="replace")
        trace = predict.model_command(
            replace(machine, cpus=cores),
            command,
            files,
            models,
            subject.span,
            result.transcript.extend,
        )
        if trace.result and trace.result.status in NOT_RUNNABLE and not (windows or result.curves):
            trace.result.check()
        try:
            trace.completed().check()
            (subject.span or WHOLE).require(trace.windows)
        except AbelError as error:
            result.failures.append(f"{stage}: {error}")
            break
        windows[cores] = trace.windows
        progress.advance()
    return windows


def cores_text(cores: int) -> str:
    return f"{cores} core{'s' * (cores > 1)}"


def _curves(
    subject: Subject, machine: qemu.Machine, models: Sequence[Model], windows: Windows
) -> list[Curve]:
    """The first window of each run makes one curve, the second another, and so on."""
    if not windows:
        return []
    replays = {
        (number, model, cores): replay
        for cores, its_windows in windows.items()
        for number, window in enumerate(its_windows)
        for model, replay in enumerate(window)
    }
    jobs = {cores: subject.job_for(cores) for cores in windows}
    explained = causes.explain(machine, list(replays.values()), images_in(jobs[max(jobs)].files))
    points: dict[tuple[int, int], dict[int, Point]] = defaultdict(dict)
    for ((number, model, cores), replay), findings in zip(replays.items(), explained, strict=True):
        operations = jobs[cores].operations or replay.operations
        points[number, model][cores] = Point(replay, operations / replay.seconds / cores, findings)
    modes = _modes(windows)
    return [
        Curve(machine.kernel, subject.name, modes[number], models[model], its_points)
        for (number, model), its_points in points.items()
    ]


def _modes(windows: Windows) -> list[str]:
    """A window goes by its name, if it has the same one in every run and no other has that."""
    names: dict[int, set[str]] = defaultdict(set)
    for its_windows in windows.values():
        for number, (replay, *_) in enumerate(its_windows):
            names[number].add(plain_name(re.sub(r" on \d+ cores?$", "", replay.heading.name)))
    steady = [next(iter(each)) if len(each) == 1 else "" for each in names.values()]
    if len(steady) == 1:
        return steady
    return [
        name if name and steady.count(name) == 1 else f"window {number}"
        for number, name in enumerate(steady, 1)
    ]
