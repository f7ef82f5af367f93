"""Prints the make rules that give each source of the kernel a precompiled header.

Usage: precompiled.py HEADER...

A source gets the first of the headers that it includes anyway, however indirectly.
"""

import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

from layers import includes


def main(*headers: str) -> None:
    direct = defaultdict(list)
    for source, header, _ in includes(Path()):
        direct[source].append(header)

    @cache
    def reaches(file: str, header: str) -> bool:
        return file == header or any(reaches(each, header) for each in direct.get(file, ()))

    for source in (file for file in direct if file.endswith(".cc")):
        if header := next((each for each in headers if reaches(source, each)), None):
            print(f"$(KERNEL_BUILD)/{source}.o: private FIRST_HEADER := {header}")
            print(f"$(KERNEL_BUILD)/{source}.o: $(PRECOMPILED)/{header}.gch")


if __name__ == "__main__":
    main(*sys.argv[1:])
