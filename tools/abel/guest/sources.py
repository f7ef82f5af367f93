"""Compiles a user's source file into a program for the guest."""

import os
import shlex
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from abel.base import processes
from abel.base.errors import AbelError
from abel.base.paths import ROOT
from abel.guest import job

# By suffix: the compiler, and the variable that holds the user's flags.
LANGUAGES = {".c": ("gcc", "CFLAGS")} | dict.fromkeys([".cc", ".cpp", ".cxx"], ("g++", "CXXFLAGS"))
# Linking statically gives the C library's private functions names too.
FLAGS = ["-O2", "-g", "-static", "-pthread", f"-I{ROOT}/libc/include"]


def files_for(sources: Sequence[Path]) -> job.Files:
    """A program in the working directory for each, named after it."""
    if len({source.stem for source in sources}) < len(sources):
        raise AbelError("two of the files to compile would make programs of the same name")
    return {job.guest_path(source.stem): _compiled(source) for source in sources}


def _compiled(source: Path) -> bytes:
    if source.suffix not in LANGUAGES:
        raise AbelError(f"cannot compile {source}: its name ends in none of {' '.join(LANGUAGES)}")
    name, variable = LANGUAGES[source.suffix]
    compiler = os.environ.get("CROSS_COMPILE", "x86_64-linux-gnu-") + name
    try:
        own_flags = shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise AbelError(f"cannot read {variable}: {error}") from error
    with tempfile.TemporaryDirectory(prefix="abel-compile-") as directory:
        program = Path(directory, "program")
        relative = f"-ffile-prefix-map={Path.cwd()}=."
        words = [*FLAGS, relative, source.absolute(), *own_flags, "-lm", "-o", program]
        result = processes.run([compiler, *map(str, words)])
        if result.returncode != 0:
            raise AbelError(f"cannot compile {source}:\n{result.stderr.rstrip()}")
        print(result.stderr, end="", file=sys.stderr)
        return program.read_bytes()
