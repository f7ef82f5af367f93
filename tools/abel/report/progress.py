"""Progress on standard error: a bar on a terminal, and a line for each stage anywhere else."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console


class Progress:
    def __init__(self, bar: rich.progress.Progress, steps: int) -> None:
        self._bar = bar
        self._task = bar.add_task("", total=steps)

    def stage(self, description: str) -> None:
        self._bar.update(self._task, description=description)
        if self._bar.disable:
            print(f"[{self._bar.tasks[0].percentage:3.0f}%] {description}", file=sys.stderr)

    def advance(self, steps: int = 1) -> None:
        self._bar.advance(self._task, steps)


@contextmanager
def showing_progress(steps: int) -> Iterator[Progress]:
    console = Console(stderr=True)
    with rich.progress.Progress(
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        yield Progress(bar, steps)
