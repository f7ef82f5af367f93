"""Finds the loader and the shared libraries that a host program needs in the guest."""

import os
import re
import subprocess
import sys
from pathlib import Path

# The loaders of glibc and musl both look here, whatever else they are configured with.
GUEST_DIRECTORY = "/lib"
SYSTEM_DIRECTORIES = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"]

_LISTED = re.compile(r"^\s*(\S+) => (.+) \(0x[0-9a-f]+\)$", re.MULTILINE)


def needed_by(program: Path) -> dict[str, Path]:
    """Host files by guest path. Empty for anything but a dynamically linked x86-64 program."""
    loader = _loader_of(program)
    if loader is None:
        return {}
    # The loader is about to run on the host, and a program may name any file as its loader.
    if not loader.is_file() or not any(map(loader.resolve().is_relative_to, SYSTEM_DIRECTORIES)):
        _warn(program, f"its loader, {loader}, is not one of this system's")
        return {}
    listing = subprocess.run([loader, "--list", program.resolve()], capture_output=True)
    if listing.returncode != 0:
        _warn(program, os.fsdecode(listing.stderr).strip())
    found = _LISTED.findall(os.fsdecode(listing.stdout))
    libraries = {str(Path(GUEST_DIRECTORY, name)): Path(path) for name, path in found}
    return libraries | {str(loader): loader}


def _warn(program: Path, reason: str) -> None:
    print(f"abel: cannot copy the libraries of {program}: {reason}", file=sys.stderr)


def _loader_of(program: Path) -> Path | None:
    if not os.access(program, os.R_OK | os.X_OK) or not program.is_file():
        return None
    # Imported here, because it takes longer than the rest of starting up.
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile
    from elftools.elf.segments import InterpSegment

    try:
        with program.open("rb") as stream:
            elf = ELFFile(stream)
            for segment in elf.iter_segments("PT_INTERP"):
                if isinstance(segment, InterpSegment) and elf["e_machine"] == "EM_X86_64":
                    return Path(segment.get_interp_name())
    except (ELFError, ValueError, OverflowError, OSError):
        pass  # a script, or a damaged program, which is for the guest to refuse
    return None
