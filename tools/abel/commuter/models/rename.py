"""The simplified model of rename in Figure 4 of the paper."""

from abel.commuter.model import Error, List, Map, Model, Opaque, Struct, Table, call


class Name(Opaque): ...


class Byte(Opaque): ...


class Inode(Struct):
    data: List[Byte]
    nlink: int


class Rename(Model):
    names: Map[Name, int]
    inodes: Table[int, Inode]

    @call
    def rename(self, src: Name, dst: Name) -> int:
        if src not in self.names:
            raise Error("ENOENT")
        if src == dst:
            return 0
        if dst in self.names:
            self.inodes[self.names[dst]].nlink -= 1
        self.names[dst] = self.names[src]
        del self.names[src]
        return 0
