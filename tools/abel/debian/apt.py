"""Downloads from the host's apt sources into .cache/apt. It needs no root and installs nothing."""

import fcntl
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from shutil import which

from abel.base import processes
from abel.base.errors import AbelError
from abel.base.paths import CACHE

DIRECTORY = CACHE / "apt"
SYSTEM_SOURCES = Path("/etc/apt")

_NAME = re.compile(r"[a-z0-9][a-z0-9+.-]+")


class Apt:
    """An apt with lists of its own, which believes that no package is installed."""

    def __init__(self, state: Path, *options: str) -> None:
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        self._options = [
            *(f"-oDir::State::Lists={state}/lists", f"-oDir::Cache={state}"),
            *("-oDir::State::status=/dev/null", "-oDebug::NoLocking=true"),
            *("-oAPT::Cmd::Pattern-Only=true", *options),
        ]
        self.run("apt-get", "update")

    def run(self, program: str, *arguments: str, directory: Path | None = None) -> str:
        return tool([program, *self._options, *arguments], directory)

    def with_dependencies(self, package: str) -> list[str]:
        """Leaves out what is only recommended, and essential packages, which go without saying."""
        plan = self.run("apt-get", "install", "--simulate", "--no-install-recommends", package)
        return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)


def tool(command: Sequence[str], directory: Path | None = None) -> str:
    """The output of one of Debian's tools."""
    if not which(command[0]):
        raise AbelError(f"cannot download Debian's packages without {command[0]}")
    result = processes.run(command, cwd=directory, env=os.environ | {"LC_ALL": "C"})
    if result.returncode != 0:
        raise AbelError(f"{command[0]} failed: {result.stderr.strip()}")
    return result.stdout


def checked_name(package: str) -> str:
    if not _NAME.fullmatch(package):
        raise AbelError(f"{package!r} is not the name of a Debian package")
    return package


@contextmanager
def scratch_directory() -> Iterator[Path]:
    """Also keeps other downloads out. What is complete moves from here into DIRECTORY."""
    DIRECTORY.mkdir(parents=True, exist_ok=True)
    with (DIRECTORY / "lock").open("w") as lock, tempfile.TemporaryDirectory(dir=DIRECTORY) as name:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield Path(name)


@cache
def binaries() -> Apt:
    """For use inside `scratch_directory`."""
    return Apt(DIRECTORY / "binary-lists")


def backports(release: str, scratch: Path) -> Apt:
    """A release's backports, from the mirror that the host has for the release itself."""
    wanted = f"Codename: {release}", "Origin: Debian"
    mirrors = binaries().run("apt-get", "indextargets", "--format=$(REPO_URI)", *wanted).split()
    if not mirrors:
        raise AbelError(f"this machine's apt has no source for Debian {release}")
    (scratch / "sources.list").write_text(f"deb {mirrors[0]} {release}-backports main\n")
    options = f"-oDir::Etc::SourceList={scratch}/sources.list", "-oDir::Etc::SourceParts=/dev/null"
    return Apt(scratch, *options)


def source_tree(package: str) -> Path:
    """A source package, unpacked and with Debian's patches applied."""
    tree = DIRECTORY / "sources" / checked_name(package)
    with scratch_directory() as scratch:
        if not tree.exists():
            print(f"Downloading the source of {package} into {tree}", file=sys.stderr)
            _sources(scratch).run(
                "apt-get", "source", "--download-only", package, directory=scratch
            )
            tool(["dpkg-source", "-x", str(next(scratch.glob("*.dsc"))), "tree"], scratch)
            tree.parent.mkdir(exist_ok=True)
            (scratch / "tree").replace(tree)
    return tree


def _sources(scratch: Path) -> Apt:
    """Few machines list source archives, so this asks for them wherever binaries come from."""
    (parts := scratch / "sources.list.d").mkdir()
    for path in [*SYSTEM_SOURCES.glob("sources.list"), *SYSTEM_SOURCES.glob("sources.list.d/*")]:
        text = re.sub(r"^(Types:).*", r"\1 deb-src", path.read_text(), flags=re.MULTILINE)
        (parts / path.name).write_text(re.sub(r"^deb\s", "deb-src ", text, flags=re.MULTILINE))
    options = "-oDir::Etc::SourceList=/dev/null", f"-oDir::Etc::SourceParts={parts}"
    return Apt(DIRECTORY / "source-lists", *options)


if __name__ == "__main__":  # for the Makefile, which needs a source package before it has `abel`
    try:
        print(source_tree(sys.argv[1]))
    except (AbelError, OSError) as error:
        sys.exit(f"Cannot download the source of {sys.argv[1]}: {error}")
