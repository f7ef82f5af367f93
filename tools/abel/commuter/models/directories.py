"""The calls on names again, with paths of one or two components, and mkdir and rmdir.

To keep the cases to thousands, link and rename go from one existing subdirectory to another, and
rename moves only files. The POSIX model has them within one directory.
"""

from collections.abc import Iterator

from abel.commuter.model import Error, Map, Struct, Table, assume, call, implies, select
from abel.commuter.models.state import Count, Inum, Kernel, Name, OpenFile, Pid, Status


class Path(Struct):
    parent: Name | None
    name: Name


class Listing(Struct):
    """What an inode holds besides data. A directory's nlink counts its one name only."""

    is_directory: bool
    entries: Map[Name, Inum]
    size: Count


class Place:
    """A name in a directory that a path has led to."""

    def __init__(self, kernel: "Directories", path: Path) -> None:
        self._kernel, self._name = kernel, path.name
        self._entries, self._parent = kernel.names, None
        if path.parent is not None:
            self._parent = Place(kernel, Path(None, path.parent)).target()
            if not kernel.is_directory(self._parent):
                raise Error("ENOTDIR")
            self._entries = kernel.listings[self._parent].entries

    def exists(self) -> bool:
        found = self._name in self._entries
        if found and self._parent is not None:
            assume(self._kernel.listings[self._parent].size > 0)
        return found

    def target(self) -> Inum:
        if not self.exists():
            raise Error("ENOENT")
        return self._entries[self._name]

    def must_be_free(self) -> None:
        if self.exists():
            raise Error("EEXIST")

    def fill(self, inum: Inum) -> None:
        self._entries[self._name] = inum
        self._resize(1)

    def clear(self) -> None:
        del self._entries[self._name]
        self._resize(-1)

    def remove(self) -> None:
        self._kernel.inode(self.target()).add_links(-1)
        self.clear()

    def _resize(self, change: int) -> None:
        if self._parent is not None:
            self._kernel.listings[self._parent].size += change
            self._kernel.inode(self._parent).modified()


class Directories(Kernel):
    listings: Table[Inum, Listing]

    @call
    def open(self, pid: Pid, path: Path, create: bool) -> int:
        place = Place(self, path)
        if not place.exists() and create:
            self.create(place, is_directory=False)
        return self.processes[pid].install(OpenFile(self.file_at(place), 0))

    @call
    def link(self, old: Path, new: Path) -> None:
        source, destination = self.crossing(old, new)
        inum = source.target()
        destination.must_be_free()
        if self.is_directory(inum):
            raise Error("EPERM")
        destination.fill(inum)
        self.inode(inum).add_links(1)

    @call
    def unlink(self, path: Path) -> None:
        place = Place(self, path)
        self.file_at(place)
        place.remove()

    @call
    def rename(self, old: Path, new: Path) -> None:
        source, destination = self.crossing(old, new)
        inum = source.target()
        assume(not self.is_directory(inum))
        if destination.exists():
            if destination.target() == inum:
                return
            self.file_at(destination)
            destination.remove()
        destination.fill(inum)
        source.clear()
        self.inode(inum).add_links(0)

    @call
    def stat(self, path: Path) -> Status | tuple[str, Status]:
        inum = Place(self, path).target()
        return ("directory", self.status(inum)) if self.is_directory(inum) else self.status(inum)

    @call
    def mkdir(self, path: Path) -> None:
        place = Place(self, path)
        place.must_be_free()
        self.create(place, is_directory=True)

    @call
    def rmdir(self, path: Path) -> None:
        place = Place(self, path)
        if not self.is_directory(place.target()):
            raise Error("ENOTDIR")
        if self.listings[place.target()].size > 0:
            raise Error("ENOTEMPTY")
        place.remove()

    def is_directory(self, inum: Inum) -> bool:
        if not self.listings[inum].is_directory:
            return False
        assume(sum(select(link == inum, 1, 0) for link in self.links()) <= 1)
        return True

    def file_at(self, place: Place) -> Inum:
        if self.is_directory(place.target()):
            raise Error("EISDIR")
        return place.target()

    def crossing(self, old: Path, new: Path) -> tuple[Place, Place]:
        assume(old.parent is not None and new.parent is not None and old.parent != new.parent)
        try:
            return Place(self, old), Place(self, new)
        except Error:
            assume(False)
            raise

    def create(self, place: Place, is_directory: bool) -> None:
        inum = self.new_inode()
        assume((self.listings[inum].is_directory == is_directory) & (self.listings[inum].size == 0))
        place.fill(inum)

    def links(self) -> Iterator[Inum]:
        yield from super().links()
        for _, listing in self.listings.used():
            yield from (inum for _, inum in listing.entries.used())

    def invariant(self) -> None:
        super().invariant()
        for inum in self.links():
            listing = self.listings[inum]
            assume(implies(listing.is_directory, self.inode(inum).nlink == 1))
        for _, listing in self.listings.used():
            assume(listing.size >= len(list(listing.entries.used())))
