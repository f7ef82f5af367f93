"""Works out which of the guest's programs and libraries a user instruction belongs to.

A plugin sees no memory map, only each instruction's address and first bytes. But a file is loaded
at a whole number of pages, so an instruction fits few places in few files, and the instructions of
one file all agree on where it starts.
"""

import functools
import io
import stat
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile

from abel.base import cpio, trees
from abel.base.paths import product
from abel.guest import job
from abel.mtrace.program import ElfProgram, Frame, Frames

PAGE_SIZE = 4096
ELF_MAGIC = b"\x7fELF"
# Where a program is loaded: as linked, by Abel, or by Linux. Guests have no random layout.
PROGRAM_BASES = (0, 0x5500_0000_0000, 0x5555_5555_4000)
# Of code that must agree before a library is believed to be somewhere. One short instruction
# would be found by chance.
CONVINCING_BYTES = 8


class Site(NamedTuple):
    pc: int
    code: int  # the instruction's first eight bytes, padded with zeros

    @property
    def text(self) -> bytes:
        return self.code.to_bytes(8, "little").rstrip(b"\0") or b"\0"


class Image:
    """An ELF file that the guest may run."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name, self._data = name, data
        elf = ELFFile(io.BytesIO(data))
        self.is_fixed = elf["e_type"] == "ET_EXEC"
        self._code = [
            (segment["p_vaddr"], segment.data())
            for segment in elf.iter_segments("PT_LOAD")
            if segment["p_flags"] & P_FLAGS.PF_X
        ]

    def bases_for(self, site: Site) -> Iterator[int]:
        """The addresses at which the file could be loaded, if it holds this instruction."""
        text = site.text
        for start, code in self._code:
            if self.is_fixed:
                offsets = range(site.pc - start, site.pc - start + 1)
            else:
                offsets = range((site.pc - start) % PAGE_SIZE, len(code), PAGE_SIZE)
            for offset in offsets:
                if offset >= 0 and code.startswith(text, offset):
                    yield site.pc - start - offset

    @functools.cached_property
    def program(self) -> ElfProgram:
        self._file = tempfile.NamedTemporaryFile()  # noqa: SIM115 (binutils read it later)
        self._file.write(self._data)
        self._file.flush()
        return ElfProgram(Path(self._file.name))


class Loaded(NamedTuple):
    image: Image
    base: int

    def variable_at(self, address: int) -> str | None:
        return self.image.program.variable_at(address - self.base)


def images_in(files: job.Files) -> list[Image]:
    """Those among a job's files, and then those that every guest has."""
    images: dict[bytes, Image] = {}
    for name, source in [*files.items(), ("/bin", product("root/bin"))]:
        for each, data in _elf_files(PurePosixPath(name).name, source):
            try:
                images.setdefault(data, Image(each, data))
            except (ELFError, ValueError, OverflowError):
                continue  # the guest cannot have run it either
    return list(images.values())


def _elf_files(name: str, source: Path | bytes | cpio.Entry) -> Iterator[tuple[str, bytes]]:
    if not isinstance(source, Path):
        data = source if isinstance(source, bytes) else source.data
        if data.startswith(ELF_MAGIC):
            yield name, data
        return
    for path, status in trees.walk(source):
        if stat.S_ISREG(status.st_mode):
            with path.open("rb") as file:
                if file.read(len(ELF_MAGIC)) == ELF_MAGIC:
                    yield name if path == source else path.name, ELF_MAGIC + file.read()


class UserCode:
    """Takes all the sites at the start: they are each other's evidence."""

    def __init__(self, images: Iterable[Image], sites: Iterable[Site]) -> None:
        self._places = _locate(list(images), set(sites))
        residents = defaultdict(list)
        for site, loaded in self._places.items():
            residents[loaded].append(site)
        self._loaded = list(residents)
        self._frames: dict[Site, Frames] = {}
        for (image, base), its_sites in residents.items():
            found = image.program.frames(site.pc - base for site in its_sites)
            for site in its_sites:
                frames = found[site.pc - base]
                if not image.program.symbols.at(site.pc - base):
                    frames = (*frames[:-1], Frame(f"{image.name}+{site.pc - base:#x}"))
                self._frames[site] = frames

    def frames(self, site: Site) -> Frames:
        return self._frames.get(site, (Frame(f"user code at {site.pc:#x}"),))

    def variable(self, site: Site, address: int) -> str | None:
        """The variable that an instruction reached at this address."""
        own = self._places.get(site)
        if own is None:
            return None
        if (name := own.variable_at(address)) or own.base in PROGRAM_BASES:
            return name
        # A library works on its caller's variables. If several programs could own this, none does.
        names = {loaded.variable_at(address) for loaded in self._loaded} - {None}
        return names.pop() if len(names) == 1 else None


def _locate(images: list[Image], sites: set[Site]) -> dict[Site, Loaded]:
    """Gives each site the place that most code agrees on, or the first of those that tie."""
    candidates = {
        site: [Loaded(image, base) for image in images for base in image.bases_for(site)]
        for site in sites
    }
    evidence: Counter[Loaded] = Counter()
    for site, places in candidates.items():
        for place in places:
            evidence[place] += len(site.text)
    for place in evidence:
        evidence[place] += CONVINCING_BYTES * (place.base in PROGRAM_BASES)
    best = {
        site: max(places, key=evidence.__getitem__) for site, places in candidates.items() if places
    }
    return {site: place for site, place in best.items() if evidence[place] >= CONVINCING_BYTES}
