"""The paper's 18 calls, over one directory. Where POSIX leaves an error open, it is Linux's."""

from enum import Enum
from typing import Annotated

from abel.commuter.model import Error, List, Struct, assume, call, choose, distinguish, negation
from abel.commuter.models.state import (
    ZEROS,
    Address,
    AnonymousPage,
    Fd,
    FilePage,
    Inum,
    Kernel,
    Name,
    Offset,
    OpenFile,
    Page,
    Pid,
    Pipe,
    PipeEnd,
    PipeId,
    Status,
)

Distance = Annotated[int, range(-5, 6)]


class Whence(Enum):
    SET = 0
    CUR = 1
    END = 2


class FileRange(Struct):
    fd: Fd
    offset: Offset


class Posix(Kernel):
    @call
    def open(self, pid: Pid, name: Name, create: bool, exclusive: bool, truncate: bool) -> int:
        inum = self.open_inode(name, create, exclusive, truncate)
        return self.processes[pid].install(OpenFile(inum, 0))

    @call
    def link(self, old: Name, new: Name) -> None:
        inum = self.lookup(old)
        if new in self.names:
            raise Error("EEXIST")
        self.names[new] = inum
        self.inode(inum).add_links(1)

    @call
    def unlink(self, name: Name) -> None:
        self.inode(self.lookup(name)).add_links(-1)
        del self.names[name]

    @call
    def rename(self, old: Name, new: Name) -> None:
        inum = self.lookup(old)
        if new in self.names:
            if self.names[new] == inum:
                return
            self.inode(self.names[new]).add_links(-1)
        self.names[new] = inum
        del self.names[old]
        self.inode(inum).add_links(0)

    @call
    def stat(self, name: Name) -> Status:
        return self.status(self.lookup(name))

    @call
    def fstat(self, pid: Pid, fd: Fd) -> Status | str:
        file = self.processes[pid].descriptor(fd)
        return self.status(file.inum) if isinstance(file, OpenFile) else "pipe"

    @call
    def lseek(self, pid: Pid, fd: Fd, distance: Distance, whence: Whence) -> int:
        file = self.processes[pid].seekable(fd)
        target = distance
        if whence is Whence.CUR:
            target += file.offset
        elif whence is Whence.END:
            target += self.inode(file.inum).data.length
        if target < 0:
            raise Error("EINVAL")
        distinguish(target == file.offset)
        file.offset = target
        return target

    @call
    def close(self, pid: Pid, fd: Fd) -> None:
        file = self.processes[pid].descriptor(fd)
        del self.processes[pid].descriptors[fd]
        if isinstance(file, PipeEnd):
            pipe = self.pipe_of(file)
            pipe.add_ends(file.writes, -1)
            distinguish((pipe.writers if file.writes else pipe.readers) == 0)

    @call
    def pipe(self, pid: Pid) -> tuple[int, int]:
        return self.open_pipe(pid, lowest=True)

    @call
    def read(self, pid: Pid, fd: Fd) -> Page | None:
        file = self.processes[pid].descriptor(fd)
        if isinstance(file, OpenFile):
            page = self.inode(file.inum).read(file.offset)
            if page is not None:
                file.offset += 1
            return page
        if file.writes:
            raise Error("EBADF")
        pipe = self.pipe_of(file)
        if pipe.data:
            return pipe.data.pop_first()
        if pipe.writers > 0:
            raise Error("EAGAIN")
        return None

    @call
    def write(self, pid: Pid, fd: Fd, page: Page) -> None:
        file = self.processes[pid].descriptor(fd)
        if isinstance(file, OpenFile):
            self.inode(file.inum).write(file.offset, page)
            file.offset += 1
            return
        if not file.writes:
            raise Error("EBADF")
        pipe = self.pipe_of(file)
        if pipe.readers == 0:
            raise Error("EPIPE")
        distinguish(pipe.data.length == 0)
        pipe.data.append(page)

    @call
    def pread(self, pid: Pid, fd: Fd, offset: Offset) -> Page | None:
        return self.inode(self.processes[pid].seekable(fd).inum).read(offset)

    @call
    def pwrite(self, pid: Pid, fd: Fd, offset: Offset, page: Page) -> None:
        self.inode(self.processes[pid].seekable(fd).inum).write(offset, page)

    @call
    def mmap(
        self, pid: Pid, address: Address | None, writable: bool, source: FileRange | None
    ) -> Address:
        """With an address it is MAP_FIXED. A file is mapped shared, and anything else private."""
        process = self.processes[pid]
        mapping: AnonymousPage | FilePage = AnonymousPage(writable, ZEROS)
        if source is not None:
            file = process.descriptor(source.fd)
            if isinstance(file, PipeEnd):
                raise Error("EACCES|ENODEV")  # both apply to some ends
            mapping = FilePage(writable, file.inum, source.offset)
            self.inode(file.inum).accessed()  # POSIX asks for it now, or at the first use
        if address is None:
            address = choose(Address, "address")
            assume(negation(process.mappings.has(address)))
        distinguish(writable)
        self.unmap(pid, address)
        process.mappings[address] = mapping
        return address

    @call
    def munmap(self, pid: Pid, address: Address) -> None:
        self.unmap(pid, address)

    @call
    def mprotect(self, pid: Pid, address: Address, writable: bool) -> None:
        mappings = self.processes[pid].mappings
        if address not in mappings:
            raise Error("ENOMEM")
        distinguish(writable)
        distinguish(mappings[address].writable)
        mappings[address].writable = writable

    @call
    def memread(self, pid: Pid, address: Address) -> Page:
        mapping = self.translate(pid, address)
        if isinstance(mapping, AnonymousPage):
            return mapping.contents
        return self.backing(mapping)[mapping.offset]

    @call
    def memwrite(self, pid: Pid, address: Address, page: Page) -> None:
        mapping = self.translate(pid, address)
        if not mapping.writable:
            raise Error("SIGSEGV")
        if isinstance(mapping, AnonymousPage):
            mapping.contents = page
        else:
            self.backing(mapping)[mapping.offset] = page

    def lookup(self, name: Name) -> Inum:
        if name not in self.names:
            raise Error("ENOENT")
        return self.names[name]

    def open_inode(self, name: Name, create: bool, exclusive: bool, truncate: bool) -> Inum:
        if name not in self.names and create:
            self.names[name] = self.new_inode()
            return self.names[name]
        inum = self.lookup(name)
        if create and exclusive:
            raise Error("EEXIST")
        if truncate:
            self.inode(inum).truncate(0)
        return inum

    def open_pipe(self, pid: Pid, lowest: bool) -> tuple[int, int]:
        pipe, process = choose(PipeId, "pipe"), self.processes[pid]
        assume(negation(self.pipes.has(pipe)))
        self.pipes[pipe] = Pipe(List(), readers=1, writers=1)
        reader = process.install(PipeEnd(pipe, writes=False), lowest)
        return reader, process.install(PipeEnd(pipe, writes=True), lowest)

    def unmap(self, pid: Pid, address: Address) -> None:
        self.processes[pid].mappings.discard(address)

    def translate(self, pid: Pid, address: Address) -> AnonymousPage | FilePage:
        mappings = self.processes[pid].mappings
        if address not in mappings:
            raise Error("SIGSEGV")
        return mappings[address]

    def backing(self, mapping: FilePage) -> List[Page]:
        data = self.inode(mapping.inum).data
        if mapping.offset >= data.length:
            raise Error("SIGBUS")
        return data
