"""Symbol tables: from an ELF file, or for Linux from /proc/kallsyms."""

import bisect
import functools
import gzip
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from shutil import which
from typing import NamedTuple

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from abel import qemu
from abel.base.errors import AbelError
from abel.base.paths import CACHE
from abel.guest import modules

ADDRESS_MASK = (1 << 64) - 1


class Symbol(NamedTuple):
    start: int
    end: int
    name: str


class SymbolTable:
    def __init__(self, symbols: Iterable[Symbol], per_core: range = range(0)) -> None:
        self._symbols = sorted(symbols)
        self._sized = [symbol for symbol in self._symbols if symbol.end > symbol.start]
        self.per_core = per_core  # the addresses that per-core variables have in the table

    def __iter__(self) -> Iterator[Symbol]:
        return iter(self._symbols)

    def at(self, address: int) -> Symbol | None:
        index = bisect.bisect_right(self._sized, address, key=lambda symbol: symbol.start) - 1
        return self._sized[index] if index >= 0 and address < self._sized[index].end else None


def binutil(name: str, arguments: Sequence[str | Path], lines: Iterable[str]) -> list[str]:
    """Pipes lines through one of the toolchain's programs."""
    program = which(os.environ.get("CROSS_COMPILE", "x86_64-linux-gnu-") + name)
    if not program:
        raise AbelError(f"binutils' {name} for x86-64 is not installed: run make setup")
    text = "".join(f"{line}\n" for line in lines)
    result = subprocess.run(
        [program, *arguments], input=text, capture_output=True, text=True, errors="replace"
    )
    if result.returncode != 0:
        raise AbelError(f"{name} failed: {result.stderr.strip()}")
    return result.stdout.splitlines()


def elf_symbols(elf: ELFFile) -> SymbolTable:
    table = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
    entries = [
        entry
        for entry in (table.iter_symbols() if isinstance(table, SymbolTableSection) else ())
        if entry.name and isinstance(entry["st_shndx"], int) and entry["st_info"].type != "STT_TLS"
    ]
    # What follows a dot is the compiler's: .cold, .constprop.0, .lto_priv.0
    mangled = (entry.name.partition(".")[0] or entry.name for entry in entries)
    names = binutil("c++filt", ["--no-params"], mangled)
    symbols = (
        Symbol(entry["st_value"], entry["st_value"] + entry["st_size"], plain_name(name))
        for entry, name in zip(entries, names, strict=True)
    )
    section = elf.get_section_by_name(".percpu")
    start, size = (section["sh_addr"], section["sh_size"]) if section else (0, 0)
    return SymbolTable(symbols, range(start, start + size))


def plain_name(name: str) -> str:
    return name.replace("(anonymous namespace)::", "")


def linux_symbols(linux_modules: Sequence[str]) -> SymbolTable:
    return _parse_kallsyms(_kallsyms_file(linux_modules))


def _kallsyms_file(linux_modules: Sequence[str]) -> Path:
    """Debian ships no System.map, so each image is booted once to list its own symbols."""
    image = modules.image_with(linux_modules)
    digest = hashlib.sha256(image.read_bytes() + " ".join(linux_modules).encode()).hexdigest()
    path = CACHE / "kallsyms" / f"{digest[:16]}.gz"
    if not path.exists():
        machine = qemu.Machine("linux", linux_modules=linux_modules)
        listing = qemu.run(machine, ["gzip", "-1c", "/proc/kallsyms"]).check().stdout
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(listing)
        Path(file.name).replace(path)
    return path


@functools.cache
def _parse_kallsyms(path: Path) -> SymbolTable:
    rows = (line.split() for line in gzip.decompress(path.read_bytes()).decode().splitlines())
    entries = sorted((int(row[0], 16), row[2]) for row in rows)
    places = [
        (address, [name for _, name in group])
        for address, group in groupby(entries, lambda entry: entry[0])
    ]
    # There are no sizes: a symbol reaches to the next, unless it only marks a section's edge.
    symbols = [
        Symbol(start, start if _marks_edge(name) else end, name.partition(".")[0] or name)
        for (start, names), (end, _) in pairwise(places)
        for name in names
    ]
    addresses = {symbol.name: symbol.start for symbol in symbols}
    per_core = range(addresses.get("__per_cpu_start", 0), addresses.get("__per_cpu_end", 0))
    return SymbolTable(symbols, per_core)


def _marks_edge(name: str) -> bool:
    return name in ("_end", "_stext", "_sdata") or (
        name.startswith("__") and name.endswith(("_start", "_end", "_begin", "_stop"))
    )
