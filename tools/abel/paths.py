"""Where things are in a checkout."""

import os
from pathlib import Path

from abel.errors import AbelError

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"


def build_directory() -> Path:
    """The Makefile's BUILD, which it exports as ABEL_BUILD."""
    return Path(os.environ.get("ABEL_BUILD") or ROOT / "build").resolve()


def built(name: str) -> Path:
    """A file that `make` should have produced, such as "kernel.elf"."""
    path = build_directory() / name
    if not path.exists():
        raise AbelError(f"{path} does not exist: run make first")
    return path
