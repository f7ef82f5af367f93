"""Where things are. An installed wheel holds a small copy of a built checkout, as `bundle`."""

import os
from pathlib import Path

from abel.base.errors import AbelError
from abel.base.trees import real_path

_PACKAGE = Path(__file__).resolve().parents[1]
_INSTALLED = (_PACKAGE / "bundle").is_dir()
_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()

ROOT = _PACKAGE / "bundle" if _INSTALLED else _PACKAGE.parents[1]
CACHE = _USER_CACHE / "abel" if _INSTALLED else ROOT / ".cache"


def _build_under(directory: Path) -> Path:
    """The Makefile exports its BUILD as ABEL_BUILD."""
    return real_path(Path(os.environ.get("ABEL_BUILD") or directory / "build"))


def build_directory() -> Path:
    """Where results go."""
    return _build_under(Path.cwd() if _INSTALLED else ROOT)


def product(name: str) -> Path:
    """Where `make` would put a file, such as "kernel.elf"."""
    return _build_under(ROOT) / name


def built(name: str) -> Path:
    """A product that must exist."""
    path = product(name)
    if not path.exists():
        folder = name.partition("/")[0]
        target = f"make {folder}" if folder in ("dev", "sanitized") else "make"
        raise AbelError(f"{path} does not exist: run {target} first")
    return path
