"""Measured data, as the tables see it. A figure that has not been measured is NaN."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from abel import qemu


@dataclass(frozen=True)
class Node:
    """A part of a measurement's data. Whatever is asked of an absent one is absent too."""

    value: Any = None

    def __getitem__(self, key: object) -> "Node":
        return Node((self.value or {}).get(str(key)))

    def __iter__(self) -> Iterator[str]:
        return iter(self.value or ())

    def __bool__(self) -> bool:
        return self.value is not None

    def __float__(self) -> float:
        return math.nan if self.value is None else float(self.value)

    def __truediv__(self, other: "Node") -> float:
        return float(self) / (float(other) or math.nan)

    def __str__(self) -> str:
        return "" if self.value is None else str(self.value)


@dataclass
class Results:
    directory: Path
    missing: list[str] = field(default_factory=list)  # of the measurements that were asked for

    def __getitem__(self, name: str) -> Node:
        path = self.directory / f"{name}.json"
        if path.exists():
            return Node(json.loads(path.read_text()))
        self.missing += [name] * (name not in self.missing)
        return Node()

    def of_both(self, name: str) -> tuple[Node, Node]:
        abel, linux = (self[f"{name}-{kernel}"] for kernel in qemu.KERNELS)
        return abel, linux
