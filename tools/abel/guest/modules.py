"""Linux's modules for a guest. Init loads them before all else; see user/init/modules.c."""

import io
import lzma
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from abel.base import cpio
from abel.base.errors import AbelError
from abel.debian import linux
from abel.guest import job

GUEST_DIRECTORY = "/etc/linux-modules"


def image_with(names: Iterable[str]) -> Path:
    """The cloud kernel, so that figures stay comparable, unless it lacks one of these."""
    cloud = linux.image("cloud")
    if not (directory := _directory(cloud)):
        return cloud
    offered = _listed(directory / "modules.builtin") | _listed(directory / "modules.order")
    return cloud if all(_name(name) in offered for name in names) else linux.image("generic")


def files_for(image: Path, names: Iterable[str]) -> job.Files:
    """These modules and those that they need, but for any that are built in, in loading order."""
    if not (directory := _directory(image)):
        return {}
    ordered: dict[str, bytes] = {}

    def add(name: str) -> None:
        if name not in ordered and name not in _listed(directory / "modules.builtin"):
            module = _read(name, directory)
            for needed in _dependencies(module):
                add(_name(needed))
            ordered[name] = module

    for name in names:
        add(_name(name))
    return {
        f"{GUEST_DIRECTORY}/{place:03}-{name}": cpio.file(module)
        for place, (name, module) in enumerate(ordered.items())
    }


def _directory(image: Path) -> Path | None:
    """Where ROOT/boot/vmlinuz-RELEASE has its modules. Any other image must have all built in."""
    image = image.resolve()
    release = image.name.removeprefix("vmlinuz-")
    places = (image.parent.parent / lib / "modules" / release for lib in ("lib", "usr/lib"))
    return next(filter(Path.is_dir, places), None)


def _name(path: str) -> str:
    return Path(path).name.partition(".")[0].replace("-", "_")


@cache
def _listed(listing: Path) -> dict[str, str]:
    return {_name(path): path for path in listing.read_text().split()}


def _read(name: str, directory: Path) -> bytes:
    """Decompressing takes the host a fraction of the time that it would take the guest."""
    if path := _listed(directory / "modules.order").get(name):
        if (plain := directory / path).exists():
            return plain.read_bytes()
        if (packed := directory / f"{path}.xz").exists():
            return lzma.decompress(packed.read_bytes())
    raise AbelError(f"this Linux has no {name}.ko or {name}.ko.xz in {directory}")


def _dependencies(module: bytes) -> list[str]:
    # Imported here, because it takes longer than the rest of starting up.
    from elftools.elf.elffile import ELFFile

    section = ELFFile(io.BytesIO(module)).get_section_by_name(".modinfo")
    found = re.search(rb"(?:^|\0)depends=([^\0]+)", section.data()) if section else None
    return found[1].decode().split(",") if found else []
