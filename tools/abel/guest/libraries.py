"""Finds the loader and the shared libraries that the host's programs need in the guest."""

import os
import re
import subprocess
from collections.abc import Collection
from pathlib import Path

from abel.base.errors import warn

# The loaders of glibc and musl both look here, whatever else they are configured with.
GUEST_DIRECTORY = "/lib"
SYSTEM_DIRECTORIES = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"]
GLIBC_LOADER = Path("/lib64/ld-linux-x86-64.so.2")
MUSL_LOADER = Path("/lib/ld-musl-x86_64.so.1")
# glibc opens this for pthread_exit and pthread_cancel, and aborts without it.
UNWINDER = "libgcc_s.so.1"

_LIBRARY_NAME = re.compile(r"\.so(\.|$)")
_MUSL_NAME = re.compile(r"libc\.so|libc\.musl-.*")
_FOUND = re.compile(r"^\s*(\S+) => (.+) \(0x[0-9a-f]+\)$", re.MULTILINE)
_MISSING = re.compile(r"(\S+) => not found|Error loading shared library (\S+):")


def needed_by(files: Collection[Path]) -> dict[str, Path]:
    """What the x86-64 programs and libraries among `files` link to: host files by guest path."""
    names = {file.name for file in files}
    needed: dict[str, Path] = {}
    for file in files:
        if not (loader := _loader_of(file)):
            continue
        # The loader is about to run on the host, and a program may name any file as its loader.
        real_loader = loader.resolve()
        if not loader.is_file() or not any(map(real_loader.is_relative_to, SYSTEM_DIRECTORIES)):
            _warn(file, f"its loader, {loader}, is not one of this system's")
            continue
        listing = _listing(loader, file)
        found = {name: Path(path) for name, path in _FOUND.findall(listing)}
        if missing := {"".join(groups) for groups in _MISSING.findall(listing)} - names:
            _warn(file, f"this machine has no {', '.join(sorted(missing))}")
        elif not found and not _MISSING.search(listing):
            _warn(file, listing.strip())
        if "libc.so.6" in found and (path := found["libc.so.6"].with_name(UNWINDER)).exists():
            found.setdefault(UNWINDER, path)
        needed |= {str(Path(GUEST_DIRECTORY, name)): path for name, path in found.items()}
        needed[str(loader)] = loader
    return needed


def _listing(loader: Path, file: Path) -> str:
    """glibc's --list stops at the first library that is missing, so it is asked as ldd asks it."""
    is_glibc = loader.resolve() == GLIBC_LOADER.resolve()
    result = subprocess.run(
        [loader, *["--list"] * (not is_glibc), file.resolve()],
        env=os.environ | {"LD_TRACE_LOADED_OBJECTS": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    return os.fsdecode(result.stdout + result.stderr)


def _warn(file: Path, reason: str) -> None:
    warn(f"cannot copy the libraries of {file}: {reason}")


def _loader_of(file: Path) -> Path | None:
    """None unless it links to a library. A library names no loader, and gets its C library's."""
    access = os.R_OK if _LIBRARY_NAME.search(file.name) else os.R_OK | os.X_OK
    if not os.access(file, access) or not file.is_file():
        return None
    # Imported here, because it takes longer than the rest of starting up.
    from elftools.common.exceptions import ELFError
    from elftools.elf.dynamic import DynamicSegment
    from elftools.elf.elffile import ELFFile
    from elftools.elf.segments import InterpSegment

    try:
        with file.open("rb") as stream:
            elf = ELFFile(stream)
            if elf["e_machine"] != "EM_X86_64":
                return None
            for segment in elf.iter_segments():
                if isinstance(segment, InterpSegment):
                    return Path(segment.get_interp_name())
                tags = segment.iter_tags("DT_NEEDED") if isinstance(segment, DynamicSegment) else ()
                if libraries := [tag.needed for tag in tags]:  # type: ignore[attr-defined]
                    is_musl = any(map(_MUSL_NAME.fullmatch, libraries))
                    return MUSL_LOADER if is_musl else GLIBC_LOADER
    except (ELFError, ValueError, OverflowError, OSError):
        pass  # a script, or a damaged program, which is for the guest to refuse
    return None
