"""Instructions are traced back to their files, wherever those were loaded."""

import io
import subprocess

import pytest
from elftools.elf.elffile import ELFFile

from abel.base import cpio
from abel.mtrace.images import PROGRAM_BASES, Site, UserCode, images_in

LIBRARY_BASE = 0x7F12_3456_7000
PROGRAM = "struct { long a, b; } pair;\nint main(void) { return pair.b * 12345; }\n"
LIBRARY = "long scaled(long* word) { return *word * 54321 + 99; }\n"


def compiled(directory, name, source, *flags):
    (directory / f"{name}.c").write_text(source)
    subprocess.run(["gcc", "-O2", "-g", *flags, f"{name}.c", "-o", name], cwd=directory, check=True)
    return directory / name


def symbol_in(path, name, base):
    """Its address once loaded, and the eight bytes there."""
    data = path.read_bytes()
    elf = ELFFile(io.BytesIO(data))
    address = elf.get_section_by_name(".symtab").get_symbol_by_name(name)[0]["st_value"]
    offset = next(elf.address_offsets(address), 0)
    return Site(base + address, int.from_bytes(data[offset : offset + 8], "little"))


@pytest.mark.parametrize("base", PROGRAM_BASES)
def test_program_and_stripped_library_are_found_by_their_instructions(tmp_path, base):
    program = compiled(tmp_path, "program", PROGRAM, "-pie" if base else "-no-pie")
    library = compiled(tmp_path, "library", LIBRARY, "-shared", "-fPIC")
    main, scaled = symbol_in(program, "main", base), symbol_in(library, "scaled", LIBRARY_BASE)
    field = symbol_in(program, "pair", base).pc + 8
    subprocess.run(["strip", library], check=True)
    unknown = Site(0x7000_0000_0123, 0x1122_3344_5566_7788)
    files = {"program": program, "/lib/library": cpio.file(library.read_bytes()), "x": b"\x7fELF"}

    code = UserCode(images_in(files), [main, scaled, unknown])
    assert str(code.frames(main)[-1]) == "main (program.c:2)"
    assert str(code.frames(scaled)[-1]) == "scaled"
    assert str(code.frames(unknown)[-1]) == "user code at 0x700000000123"
    assert code.variable(main, field) == code.variable(scaled, field) == "pair.b"
    assert code.variable(unknown, field) is None
