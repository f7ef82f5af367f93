"""Puts Debian packages into the guest: their files as shipped, with no script run.

Each package is kept under .cache/apt as a plain tar archive, beside its postinst script and a list
of what it needs.
"""

import os
import re
import stat
import sys
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from abel.base import cpio, processes
from abel.base.errors import AbelError
from abel.base.paths import built
from abel.debian import alternatives, apt

Entries = dict[str, cpio.Entry]

DOCUMENTATION = tuple(f"/usr/share/{name}/" for name in ("doc", "info", "locale", "man"))

# Debian merges each of these directories with its twin under /usr, by a symbolic link. The guest's
# root is not merged, and a program may find its data by its own real path. So here both
# directories are real, and each has links to what only the other holds.
MERGED = ("/bin", "/lib", "/lib64")

LOCALE = "C.UTF-8"
_LOCALE_PACKAGE, _LOCALE_DIRECTORY = "libc-bin", "/usr/lib/locale/"
# Debian only recommends these, and nobody who names the first wants it without the second.
_COMPANIONS = {re.compile(r"gcc(-\d+)?|tcc"): "libc6-dev"}


def ready_to_use(packages: Sequence[str]) -> Entries:
    """The packages as their user expects them: with a compiler's headers, and with LOCALE."""
    if not packages:
        return {}
    companions = [
        other for name, other in _COMPANIONS.items() if any(map(name.fullmatch, packages))
    ]
    shipped = _read(_by_name([_LOCALE_PACKAGE])[_LOCALE_PACKAGE])
    locale = {path: entry for path, entry in shipped if path.startswith(_LOCALE_DIRECTORY)}
    return locale | files_for([*packages, *companions])


def files_for(packages: Sequence[str], without: Sequence[str] = ()) -> Entries:
    """The packages and all that they need, but for those that match a pattern in `without`."""
    if not packages:
        return {}
    archives = [
        archive
        for name, archive in _by_name(packages).items()
        if not any(fnmatch(name, pattern) for pattern in without)
    ]
    entries = {
        path: entry
        for archive in archives
        for path, entry in _read(archive)
        if not path.startswith(DOCUMENTATION)
    }
    scripts = (_script(archive).read_text(errors="replace") for archive in archives)
    for link, target in alternatives.links(scripts, entries).items():
        entries.setdefault(link, cpio.symlink(target))
    return over_root(entries, cpio.listing(built("initramfs.cpio").read_bytes()))


def over_root(shipped: Mapping[str, cpio.Entry], root: Mapping[str, int]) -> Entries:
    """Fits the files of packages to a root, of which `root` has the paths and modes."""
    entries = {
        path: entry
        for path, entry in shipped.items()
        if not stat.S_ISDIR(root.get(path, 0)) and path not in (*MERGED, "/sbin")
    }
    for path in [path for path in entries if path.startswith("/sbin/")]:
        entry = entries.pop(path)
        # A link to its namesake in another of these directories would become a loop.
        if not (
            stat.S_ISLNK(entry.mode) and entry.data.endswith(os.fsencode(path.removeprefix("/s")))
        ):
            entries[path.replace("/sbin/", "/bin/", 1)] = entry
    entries |= dict.fromkeys(["/usr/bin", "/usr/sbin"], cpio.directory())

    # A package's program comes before BusyBox's of the same name.
    for present in (list(entries), root):
        for path in present:
            parent, name = os.path.split(path)
            for twin in _twins(parent):
                entries.setdefault(f"{twin}/{name}", cpio.symlink(path))
    return entries


def _twins(directory: str) -> list[str]:
    for merged in MERGED:
        group = [merged, f"/usr{merged}", *["/usr/sbin"] * (merged == "/bin")]
        if directory in group:
            return [other for other in group if other != directory]
    return []


def _read(archive: Path) -> Iterator[tuple[str, cpio.Entry]]:
    with tarfile.open(archive) as members:
        for member in members:
            if member.isdir():
                kind, data = stat.S_IFDIR, b""
            elif member.issym():
                kind, data = stat.S_IFLNK, os.fsencode(member.linkname)
            elif contents := members.extractfile(member):
                kind, data = stat.S_IFREG, contents.read()
            else:
                continue  # a device
            if (path := str(PurePosixPath("/", member.name))) != "/":
                yield path, cpio.Entry(kind | member.mode, data, int(member.mtime))


def _by_name(packages: Sequence[str]) -> dict[str, Path]:
    return {path.name.partition("_")[0]: path for name in packages for path in _archives(name)}


def _script(archive: Path) -> Path:
    """It is written last, and is empty if the package has none."""
    return archive.with_suffix(".postinst")


def _archives(package: str) -> list[Path]:
    directory = apt.DIRECTORY / "packages"
    needs = directory / f"{apt.checked_name(package)}.needs"

    def listed() -> list[Path]:
        return [directory / name for name in needs.read_text().split()]

    if not needs.exists() or not all(_script(archive).exists() for archive in listed()):
        with apt.scratch_directory() as scratch:
            directory.mkdir(exist_ok=True)
            (scratch / needs.name).write_text("\n".join(_fetch(package, directory, scratch)))
            (scratch / needs.name).replace(needs)
    return listed()


def _fetch(package: str, directory: Path, scratch: Path) -> list[str]:
    print(f"Downloading {package} into {directory}; it will not be installed", file=sys.stderr)
    binaries = apt.binaries()
    listed = binaries.run(
        "apt-get", "download", "--print-uris", *binaries.with_dependencies(package)
    )
    archives = [Path(line.split()[1]).with_suffix(".tar").name for line in listed.splitlines()]
    if missing := [name for name in archives if not _script(directory / name).exists()]:
        names = [name.partition("_")[0] for name in missing]
        binaries.run("apt-get", "download", *names, directory=scratch)
    for deb in scratch.glob("*.deb"):
        archive = deb.with_suffix(".tar")
        with archive.open("wb") as output:
            if processes.run(["dpkg-deb", "--fsys-tarfile", deb], stdout=output).returncode != 0:
                raise AbelError(f"cannot unpack {deb.name}")
        _script(archive).write_text(processes.run(["dpkg-deb", "--info", deb, "postinst"]).stdout)
        for path in (archive, _script(archive)):
            path.replace(directory / path.name)
    return archives
