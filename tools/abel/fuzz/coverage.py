"""Which lines of the kernel's source a set of instructions comes from."""

import os
from collections import defaultdict
from collections.abc import Set
from pathlib import Path

from elftools.elf.elffile import ELFFile

from abel.base.paths import ROOT

Line = tuple[str, int]  # a path under the root, and a number

# These run only with a disk or a shared folder, or at boot, and so get rows of their own.
_APART = ("fs/9p/", "fs/cache/", "fs/ext4/", "fs/initramfs/")


def lines_reached(kernel: Path, reached: Set[int]) -> dict[Line, bool]:
    """Has every line for which the compiler kept some code."""
    lines: dict[Line, bool] = defaultdict(bool)
    with kernel.open("rb") as file:
        dwarf = ELFFile(file).get_dwarf_info()
        for unit in dwarf.iter_CUs():
            table = dwarf.line_program_for_CU(unit)
            if table is None:
                continue
            folders = [os.fsdecode(folder) for folder in table["include_directory"]]
            paths = [
                os.path.relpath(ROOT / folders[entry.dir_index] / os.fsdecode(entry.name), ROOT)
                for entry in table["file_entry"]
            ]
            for entry in table.get_entries():
                if (row := entry.state) and row.address and not row.end_sequence:
                    lines[paths[row.file], row.line] |= row.address in reached
    return {line: hit for line, hit in lines.items() if not line[0].startswith(".")}


def publish(kernel: Path, reached: Set[int], missed_file: Path) -> None:
    """Prints a table of folders, and lists the lines that never ran in a file."""
    lines = lines_reached(kernel, reached)
    folders: dict[str, list[bool]] = defaultdict(list)
    for (path, _), hit in lines.items():
        depth = 2 if path.startswith(("kernel/", *_APART)) else 1
        folders["/".join(Path(path).parent.parts[:depth])].append(hit)
    for folder, hits in sorted(folders.items()):
        print(f"{folder:16}{sum(hits):6} of {len(hits):5} lines {sum(hits) / len(hits):7.1%}")
    missed = sorted(line for line, hit in lines.items() if not hit)
    missed_file.write_text("".join(f"{path}:{number}\n" for path, number in missed))
    print(f"{missed_file} lists the lines that never ran")
