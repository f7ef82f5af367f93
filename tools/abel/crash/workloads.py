"""Short shell scripts over a few names, and the trees that they pass through.

The host's own file system is the model: each script runs there first, with the guest's BusyBox.
"""

import os
import random
import stat
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from pathlib import Path

_WIDE = "wide" * 50  # which needs a block
SET_UP = "mkdir d e; seq 1200 >a; seq 2000 2300 >d/b"
OPERATIONS = (
    *(
        f"seq 5000 5{digits} >{name}"
        for name, digits in [("a", "900"), ("c", "100"), ("d/c", "999")]
    ),
    *(f"seq 7000 7600 >>{name}" for name in ("a", "d/b")),
    *(
        f"seq 8000 8400 | dd of=a bs=1000 seek={place} conv=notrunc status=none"
        for place in (1, 20)
    ),
    *(f"truncate -s {size} a" for size in (0, 1500, 30000)),
    "fallocate -l 40000 a",
    "chmod 600 a",
    *(
        f"xattr set {words}"
        for words in ("a user.x small", f"a user.x {_WIDE}", f"c user.y {_WIDE}")
    ),
    "xattr remove a user.x",
    *(f"ln {names}" for names in ("a c", "a d/c", "-s a c", f"-s {'x' * 200} d/c")),
    *(f"rm {name}" for name in ("a", "c", "d/b")),
    *(f"mv -T {names}" for names in ("a c", "a d/b", "d/b a", "c a", "d e", "d e/d", "e d/e")),
    *(f"{verb} {name}" for verb, name in [("mkdir", "c"), ("rmdir", "d"), ("rmdir", "e")]),
    "mkfifo c",
    "exec 3<a; rm a",
)
FSYNC_ALL = "find . -type f -exec sync {} +; sync ."
FSYNCS = ("sync .", "sync a", "sync -d a", FSYNC_ALL)


@dataclass(frozen=True)
class Entry:
    mode: int
    target: str = ""  # of a link
    file: int = 0  # tells regular files apart
    xattrs: frozenset[tuple[str, str]] = frozenset()


Tree = Mapping[str, Entry]


@dataclass(frozen=True)
class Step:
    """A command, and the state that it leaves."""

    command: str
    tree: Tree
    contents: Mapping[int, bytes]  # of each file that there has been

    @property
    def promises_names(self) -> bool:
        return self.command in ("sync .", "sync a", FSYNC_ALL)

    @property
    def emptied_file(self) -> int:
        """The shell does that before it writes one."""
        name = self.command.partition(" >")[2]
        return self.tree[name].file if name in self.tree else 0

    @property
    def promised_files(self) -> set[int]:
        names = self.tree if self.command == FSYNC_ALL else ["a"] * self.command.endswith(" a")
        return {self.tree[name].file for name in names} if self.command in FSYNCS else set()


Workload = Sequence[Step]  # the first is the set-up, which is made durable


def read_tree(root: Path) -> Iterator[tuple[str, Path, os.stat_result]]:
    for folder, subfolders, names in os.walk(root):
        for path in (Path(folder, name) for name in subfolders + names):
            yield str(path.relative_to(root)), path, path.lstat()


def modelled(commands: Sequence[str]) -> Workload | None:
    """None if a command fails, or would wait for a FIFO."""
    steps: list[Step] = []
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        files: dict[int, int] = {}  # open, so that no number is used twice
        xattrs: defaultdict[int, dict[str, str]] = defaultdict(dict)
        for command in [SET_UP, *commands]:
            if steps and _is_unsuitable(command, steps[-1].tree):
                return None
            if command.startswith("xattr "):
                if not _change_xattr(command, steps[-1].tree, xattrs):
                    return None
            elif command not in FSYNCS and not _succeeds(command, folder):
                return None
            tree = {}
            for name, path, status in read_tree(Path(folder)):
                number = status.st_ino if stat.S_ISREG(status.st_mode) else 0
                if number and number not in files:
                    files[number] = cleanup.enter_context(path.open("rb")).fileno()
                target = str(path.readlink()) if path.is_symlink() else ""
                tree[name] = Entry(
                    status.st_mode, target, number, frozenset(xattrs[number].items())
                )
            contents = {number: os.pread(fd, 1 << 20, 0) for number, fd in files.items()}
            steps.append(Step(command, tree, contents))
    return steps


def _is_unsuitable(command: str, tree: Tree) -> bool:
    words = command.replace(">", " ").replace("<", " ").replace("=", " ").replace(";", " ").split()
    if command in FSYNCS:
        return "a" in words and not ("a" in tree and tree["a"].file)
    opens = words[0] in ("seq", "truncate", "fallocate", "exec", "xattr")
    return opens and any(name in tree and not tree[name].file for name in words)


def _change_xattr(command: str, tree: Tree, xattrs: Mapping[int, dict[str, str]]) -> bool:
    """The host's file system may have none, so they are modelled here. False if it would fail."""
    _, verb, path, name, *value = command.split()
    if path not in tree:
        return False
    if verb == "remove":
        return xattrs[tree[path].file].pop(name, None) is not None
    xattrs[tree[path].file][name] = value[0]
    return True


def _succeeds(command: str, folder: str) -> bool:
    shell = ["busybox", "sh", "-ec"]
    result = subprocess.run([*shell, command], cwd=folder, umask=0o022, capture_output=True)
    return result.returncode == 0


def scripts(longer: int, dice: random.Random) -> list[list[str]]:
    """Every sequence of one or two operations, and then so many longer ones."""
    short = [[one, fsync] for one, fsync in product(OPERATIONS, FSYNCS)]
    short += [
        [one, *between, two, dice.choice(FSYNCS)]
        for one, two in product(OPERATIONS, repeat=2)
        for between in ([], [dice.choice(FSYNCS)])
    ]
    return short + [
        [*dice.choices(OPERATIONS + FSYNCS, k=dice.randint(3, 6)), FSYNC_ALL] for _ in range(longer)
    ]
