"""What is known about a kernel's or a program's addresses: functions, source lines and data."""

import functools
import io
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from elftools.dwarf.dwarfinfo import DWARFInfo
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from abel.base.paths import ROOT, built
from abel.mtrace.dwarf import Types
from abel.mtrace.symbols import SymbolTable, binutil, elf_symbols, linux_symbols, plain_name
from abel.qemu import Machine

LINE_SIZE = 64  # slabs round each object up to this
SYSTEM_HEADERS = "/usr/"


class Frame(NamedTuple):
    function: str
    source: str = ""  # such as "fs/vfs/inode.cc:12", if known

    def __str__(self) -> str:
        return f"{self.function} ({self.source})" if self.source else self.function


# A place in the code: the innermost inlined function first, and the one that has a symbol last.
Frames = tuple[Frame, ...]


def own_frame(frames: Frames) -> Frame:
    """The innermost that is not in a system header."""
    return next(
        (frame for frame in frames if not frame.source.startswith(SYSTEM_HEADERS)), frames[-1]
    )


class Program:
    """One of which we have only the symbols."""

    def __init__(self, symbols: SymbolTable) -> None:
        self.symbols = symbols

    def frames(self, addresses: Iterable[int]) -> dict[int, Frames]:
        return {address: (Frame(self.function_at(address)),) for address in addresses}

    def function_at(self, address: int) -> str:
        symbol = self.symbols.at(address)
        return symbol.name if symbol else f"{address:#x}"

    def variable_at(self, address: int) -> str | None:
        symbol = self.symbols.at(address)
        if symbol is None:
            return None
        offset = address - symbol.start
        return symbol.name + (self._field(symbol.start, offset) or (f"+{offset}" if offset else ""))

    def _field(self, variable: int, offset: int) -> str:
        return ""

    def field_in_labelled_page(self, label: int, offset: int) -> str | None:
        return None

    def field_in_array(self, type_name: str, offset: int) -> str:
        return type_name


class ElfProgram(Program):
    """One of which we have the file, with whatever DWARF it holds."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._elf = ELFFile(io.BytesIO(path.read_bytes()))
        super().__init__(elf_symbols(self._elf))

    @functools.cached_property
    def _dwarf(self) -> DWARFInfo:
        return self._elf.get_dwarf_info()

    @functools.cached_property
    def _types(self) -> Types:
        return Types(self._dwarf)

    def frames(self, addresses: Iterable[int]) -> dict[int, Frames]:
        originals = {address: self._original(address) for address in addresses}
        frames = self._frames(sorted(set(originals.values())))
        return {address: frames[original] for address, original in originals.items()}

    @functools.cached_property
    def _lwip_layout(self) -> list[int]:
        table = self._elf.get_section_by_name(".symtab")
        names = "lwip_start", "lwip_copies", "lwip_copy_spacing"
        found = (
            map(table.get_symbol_by_name, names) if isinstance(table, SymbolTableSection) else ()
        )
        return [entries[0]["st_value"] for entries in found if entries]

    def _original(self, address: int) -> int:
        """Code in one of Abel's copies of lwIP counts as the original's."""
        match self._lwip_layout:
            case [start, copies, spacing] if address >= copies:
                return start + (address - copies) % spacing
        return address

    def _frames(self, wanted: list[int]) -> dict[int, Frames]:
        options: list[str | Path] = ["--addresses", "--functions", "--inlines", "--exe", self._path]
        lines = binutil("addr2line", options, map(hex, wanted))
        lines = binutil("c++filt", ["--no-params"], lines)
        answers = re.split(r"^0x[0-9a-f]+\n", "\n".join(lines), flags=re.MULTILINE)[1:]
        frames = {}
        for address, answer in zip(wanted, answers, strict=True):
            rows = answer.splitlines()
            # For the outermost function, the symbol has the fuller name.
            functions = [*map(plain_name, rows[:-2:2]), self.function_at(address)]
            frames[address] = tuple(map(Frame, functions, map(self._source, rows[1::2])))
        return frames

    def _source(self, answer: str) -> str:
        """Relative to this tree, or else to the folder in which the program was built."""
        found = re.match(r"(.+):([1-9]\d*)", answer)
        if not found:
            return ""
        path = os.path.normpath(found[1])
        may_be_elsewhere = path.startswith("/") and not path.startswith(SYSTEM_HEADERS)
        trees = chain([str(ROOT)], self._build_folders() if may_be_elsewhere else ())
        tree = next((f"{tree}/" for tree in trees if path.startswith(f"{tree}/")), "")
        return f"{path.removeprefix(tree)}:{found[2]}"

    def _build_folders(self) -> Iterator[str]:
        """One by one: there may be hundreds of compilation units, and the first usually serves."""
        for unit in self._dwarf.iter_CUs():
            if folder := unit.get_top_DIE().attributes.get("DW_AT_comp_dir"):
                yield os.fsdecode(folder.value)

    def _field(self, variable: int, offset: int) -> str:
        return self._types.path(self._types.of_variable(variable), offset)

    def field_in_labelled_page(self, label: int, offset: int) -> str | None:
        function = self.symbols.at(label)
        kind = self._types.template_argument(function.start) if function else None
        if function is None or kind is None:
            return None
        name = function.name.partition("<")[2].removesuffix(">").strip()
        return self._types.name_in_array(kind, offset, name, LINE_SIZE)

    def field_in_array(self, type_name: str, offset: int) -> str:
        kind = self._types.record_named(type_name)
        return self._types.name_in_array(kind, offset, type_name) if kind else type_name


def kernel_program(machine: Machine) -> Program:
    if machine.kernel == "linux":
        return Program(linux_symbols(machine.linux_modules))
    return _abel(built("kernel.debug"))


@functools.cache
def _abel(path: Path) -> ElfProgram:
    """Shared between boots, because finding the types takes seconds."""
    return ElfProgram(path)
