"""Fills the linked kernel's .backtrace section, in the format that kernel/log/backtrace.cc reads.

Usage: backtrace_table.py TOOL_PREFIX KERNEL
"""

import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator

LONGEST_NAME = 80
END_OF_WALK = (0, 0, False)

Frame = tuple[int, int, bool]


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def short_name(symbol: str) -> str:
    """Drops parameter lists and template arguments."""
    name, changes = symbol.replace("(anonymous namespace)::", ""), 1
    while changes:
        name, changes = re.subn(r"\([^()]*\)( const)?|<[^<>]*>| \[clone [^]]*\]", "", name)
    return name.rpartition(" ")[2][:LONGEST_NAME]


def frames(listing: str) -> Iterator[tuple[int, Frame]]:
    """Reads readelf's interpretation of the call frame information."""
    for entry in listing.split("\n\n"):
        if not (start := re.search(r"FDE .*pc=(\w+)", entry)):
            continue
        yield int(start[1], 16), (8, 0, False)
        rows = [line.split() for line in entry.strip().splitlines()[1:]]
        for cells in rows[1:]:
            row = dict(zip(rows[0], cells, strict=False))
            base = re.fullmatch(r"(rsp|rbp)\+(\d+)", row["CFA"])
            saved = re.fullmatch(r"c-(\d+)", row.get("rbp", ""))
            frame = END_OF_WALK
            if base and row.get("ra") != "u":
                frame = int(base[2]), int(saved[1]) // 8 if saved else 0, base[1] == "rbp"
            yield int(row["LOC"], 16), frame


def main(prefix: str, kernel: str) -> None:
    sections = output_of(f"{prefix}readelf", "--wide", "--sections", kernel)
    extents = {
        name: range(int(address, 16), int(address, 16) + int(size, 16))
        for name, address, size in re.findall(r"(\.\w+) +PROGBITS +(\w+) \w+ (\w+)", sections)
    }
    text = extents[".text"]

    symbols = output_of(f"{prefix}nm", "--demangle", "--print-size", kernel)
    functions = {text.start: "?"} | {
        int(address, 16): short_name(name)
        for address, name in re.findall(r"^(\w+) \w+ [tTwW] (.*)", symbols, re.MULTILINE)
        if int(address, 16) in text
    }
    listing = output_of(f"{prefix}readelf", "--debug-dump=frames-interp", kernel)
    rules = {text.start: END_OF_WALK} | {at: rule for at, rule in frames(listing) if at in text}

    table, strings = struct.pack("<II", len(functions), len(rules)), b""
    for address, name in sorted(functions.items()):
        table += struct.pack("<II", address - text.start, len(strings))
        strings += name.encode() + b"\0"
    table += b"".join(struct.pack("<IHB?", at - text.start, *rules[at]) for at in sorted(rules))
    table += strings

    room = len(extents[".backtrace"])
    if len(table) > room:
        sys.exit(f"the backtrace table needs {len(table)} bytes: enlarge it in kernel.ld")
    with tempfile.NamedTemporaryFile() as file:
        file.write(table.ljust(room, b"\0"))
        file.flush()
        output_of(f"{prefix}objcopy", f"--update-section=.backtrace={file.name}", kernel)


if __name__ == "__main__":
    main(*sys.argv[1:])
