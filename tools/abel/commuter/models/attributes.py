"""Modes, owners, symbolic links and listings, in directories of two names.

Every symbolic link dangles. The caller is root.
"""

from typing import Annotated

from abel.commuter.model import Error, Map, Model, Opaque, Struct, Table, call, distinguish
from abel.commuter.models.state import Inum, Pid, later

NAMES = 2

Name = Annotated[int, range(NAMES)]


class Directory(Opaque): ...


class Permissions(Opaque): ...


class User(Opaque): ...


class Target(Opaque): ...


class Symlink(Struct):
    target: Target


class Inode(Struct):
    mode: Permissions
    owner: User
    ctime: int

    def changed(self) -> None:
        self.ctime = later(self.ctime)


class Attributes(Model):
    entries: Map[tuple[Directory, int], Inum | Symlink]
    inodes: Table[Inum, Inode]

    @call
    def chmod(self, pid: Pid, directory: Directory, name: Name, mode: Permissions) -> None:
        inode = self.follow(directory, name)
        distinguish(inode.mode == mode)
        inode.mode = mode
        inode.changed()

    @call
    def chown(self, pid: Pid, directory: Directory, name: Name, owner: User) -> None:
        inode = self.follow(directory, name)
        inode.owner = owner
        inode.changed()

    @call
    def symlink(self, pid: Pid, directory: Directory, name: Name, target: Target) -> None:
        if (directory, name) in self.entries:
            raise Error("EEXIST")
        self.entries[directory, name] = Symlink(target)

    @call
    def readlink(self, pid: Pid, directory: Directory, name: Name) -> Target:
        entry = self.lookup(directory, name)
        if not isinstance(entry, Symlink):
            raise Error("EINVAL")
        return entry.target

    @call
    def lstat(self, pid: Pid, directory: Directory, name: Name) -> Inode | Symlink:
        entry = self.lookup(directory, name)
        return entry if isinstance(entry, Symlink) else self.inodes[entry]

    @call
    def unlink(self, pid: Pid, directory: Directory, name: Name) -> None:
        entry = self.lookup(directory, name)
        del self.entries[directory, name]
        if not isinstance(entry, Symlink):
            self.inodes[entry].changed()

    @call
    def getdents(self, pid: Pid, directory: Directory) -> tuple[int, ...]:
        """All of it, through a descriptor of the caller's own."""
        return tuple(name for name in range(NAMES) if (directory, name) in self.entries)

    def lookup(self, directory: Directory, name: int) -> Inum | Symlink:
        if (directory, name) not in self.entries:
            raise Error("ENOENT")
        entry = self.entries[directory, name]
        if not isinstance(entry, Symlink):
            self.inodes.canonical(entry)  # two names may be links to one file
        return entry

    def follow(self, directory: Directory, name: int) -> Inode:
        entry = self.lookup(directory, name)
        if isinstance(entry, Symlink):
            raise Error("ENOENT")
        return self.inodes[entry]
