"""The scripts of the model of attributes."""

import stat
from collections.abc import Iterator
from typing import ClassVar

from abel.commuter.analyzer import Call
from abel.commuter.models.attributes import Attributes, Directory, Inode, Symlink, Target
from abel.commuter.testgen.scene import Numbering, least
from abel.commuter.testgen.spelling import FIRST_OBJECT_FD, Spelling

FIRST_MODE = 0o600
FIRST_USER = 1000
ENTRY_BYTES = 24  # of a name as short as these, or a dot or two


class AttributeSpelling(Spelling[Attributes]):
    templates: ClassVar = {
        "chmod": "chmod {path} 0{mode:o}",
        "chown": "chown {path} {owner} -1",
        "symlink": 'symlink "{target}" {path}',
        "readlink": "readlink {path} buffer 64",
        "lstat": "lstat {path} [ skip:24 int? int? ]",
        "unlink": "unlink {path}",
        "getdents": "getdents64 {fd} buffer 4096",
    }
    symmetric = ("name",)

    def __init__(self, state: Attributes, calls: list[Call]) -> None:
        super().__init__(state, calls)
        self._directories, self._files, self._targets = Numbering(), Numbering(), Numbering()
        self._modes, self._users = Numbering(), Numbering()

    def word(self, call: Call, key: str) -> object:
        given = call.arguments
        match key:
            case "mode":
                return FIRST_MODE + self._modes(given[key])
            case "owner":
                return FIRST_USER + self._users(given[key])
            case "target":
                return self._target(given[key])
            case "fd":
                return FIRST_OBJECT_FD + (call is self.calls[1])
        return self._path(given["directory"], given["name"])

    def result(self, call: Call) -> str:
        match call.result:
            case None:
                return "0"
            case Symlink():
                return f"0 {stat.S_IFLNK | 0o777} 0"
            case Inode(mode, owner):
                permissions = FIRST_MODE + self._modes(mode)
                return f"0 {stat.S_IFREG | permissions} {FIRST_USER + self._users(owner)}"
            case tuple(names):
                return f"{(2 + len(names)) * ENTRY_BYTES} .*"
        return f"1 page={ord(self._target(call.result))}"

    def set_up(self) -> Iterator[str]:
        directories = [self._directories(call.arguments["directory"]) for call in self.calls]
        yield from (f'directory "n{number}"' for number in sorted(set(directories)))
        for (directory, name), entry in self.state.entries.used():
            path = self._path(directory, name)
            if isinstance(entry, Symlink):
                yield f'do symlink "{self._target(entry.target)}" {path}'
            elif (known := self._files.find(entry)) is not None:
                yield f"name {path} {known}"
            else:
                number, inode = self._files(entry), self.state.inodes[entry]
                yield from (f"file {number}", f"name {path} {number}")
                yield f"do chmod {path} 0{FIRST_MODE + self._modes(inode.mode):o}"
                yield f"do chown {path} {FIRST_USER + self._users(inode.owner)} -1"
        for call, number in zip(self.calls, directories, strict=True):
            if call.name == "getdents":
                fd = self.word(call, "fd")
                yield f'p{self.process(call)} install {fd}: open "n{number}" O_RDONLY'

    def checks(self, final: Attributes) -> Iterator[Call]:
        for call in self.calls:
            if call.result is None:
                given = {key: call.arguments[key] for key in ("pid", "directory", "name")}
                yield Call("lstat", given)

    def _path(self, directory: Directory, name: int) -> str:
        return f'"n{self._directories(directory)}/n{least(name)}"'

    def _target(self, target: Target) -> str:
        return chr(ord("a") + self._targets(target))
