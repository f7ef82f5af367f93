"""The measurements, and the tables and pictures that are made of them. The parts add to it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from abel import qemu
from abel.figures.results import Results

Data = Mapping[str, object]  # that JSON can hold
Lines = Iterable[str]
_Function = TypeVar("_Function")


@dataclass(frozen=True)
class Measurement:
    take: Callable[[], Data]
    is_timed: bool  # so nothing else may run meanwhile
    boots_abel: bool = True


MEASUREMENTS: dict[str, Measurement] = {}
BLOCKS: dict[str, Callable[[Results], Lines]] = {}
PICTURES: dict[str, Callable[[Results, Path], None]] = {}


def measurement(
    name: str, *, is_timed: bool = False
) -> Callable[[Callable[[], Data]], Callable[[], Data]]:
    def add(take: Callable[[], Data]) -> Callable[[], Data]:
        MEASUREMENTS[name] = Measurement(take, is_timed)
        return take

    return add


def on_each_kernel(
    name: str, take: Callable[[qemu.Kernel], Data], kernels: Sequence[qemu.Kernel] = qemu.KERNELS
) -> None:
    """Adds NAME-abel and NAME-linux. Neither is timed, so they need not be taken together."""
    for kernel in kernels:
        MEASUREMENTS[f"{name}-{kernel}"] = Measurement(
            partial(take, kernel), is_timed=False, boots_abel=kernel == "abel"
        )


def _entry_in(registry: dict[str, _Function], name: str) -> Callable[[_Function], _Function]:
    return lambda function: registry.setdefault(name, function)


block = partial(_entry_in, BLOCKS)
picture = partial(_entry_in, PICTURES)
