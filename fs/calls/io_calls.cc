// Calls that read, write, seek and flush.
#include <linux/fadvise.h>

#include "fs/vfs/open_directory.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/task.hh"

namespace {

constexpr i64 kAtPosition = -1;
constexpr int kNoAppend = 0x20;  // RWF_NOAPPEND, which is newer than the headers

Result<File*> file_for(Task& task, int fd, u32 access) {
  File* file = TRY(task.fds().get_any(fd)).get();
  if (!(access == kMayRead ? file->readable() : file->writable())) return Error(EBADF);
  return file;
}

bool has_offsets(File& file) {
  IoBuffer nothing;
  return file.file_type().format == S_IFREG || file.read_at(nothing, 0).error() != ESPIPE;
}

// A transfer checks its arguments in the order that is quickest. If one is wrong, this finds any
// fault of the descriptor, which Linux reports first.
[[gnu::cold, gnu::noinline]] Result<size_t> stop_early(Task& task, int fd, u32 access, i64 offset,
                                                       int error) {
  File& file = *TRY(task.fds().get(fd));
  if (offset != kAtPosition && !has_offsets(file)) return Error(ESPIPE);
  TRY(file_for(task, fd, access));
  if (!(file.file_type().transfers & access)) return Error(EINVAL);
  return IoBuffer().done_or(error);
}

// For /proc/PID/io.
Result<size_t> counted(Task& task, u32 access, Result<size_t> moved) {
  return (access == kMayRead ? task.usage.reads : task.usage.writes).count(moved);
}

// A stream has stopped short at a page of the buffer that is not loaded.
[[gnu::cold, gnu::noinline]] size_t finish_writing(Task& task, int fd, IoBuffer& from) {
  Result<File*> file = file_for(task, fd, kMayWrite);
  Ref<File> held = Ref<File>::upgrade(*file);
  while (held && from.remaining() > 0 && is_blocked() && await_blocker() && held->write(from)) {
  }
  return from.done();
}

Result<size_t> write_all(Task& task, int fd, File& file, IoBuffer& from) {
  Result<size_t> written = file.write(from);
  if (task.blocker && written) [[unlikely]]
    return finish_writing(task, fd, from);
  return written;
}

// `access` is kMayRead or kMayWrite. The offset is kAtPosition, or is not negative.
Result<size_t> transfer(Task& task, int fd, u32 access, IoBuffer& buffer, i64 offset) {
  Result<File*> file = file_for(task, fd, access);
  if (offset == kAtPosition)
    return counted(
        task, access,
        access == kMayRead ? TRY(file)->read(buffer) : write_all(task, fd, *TRY(file), buffer));
  if (!file || static_cast<i64>(offset + buffer.remaining()) < 0) [[unlikely]]
    return stop_early(task, fd, access, offset, EINVAL);
  return counted(
      task, access,
      access == kMayRead ? (*file)->read_at(buffer, offset) : (*file)->write_at(buffer, offset));
}

Result<size_t> transfer_bytes(Task& task, int fd, u32 access, u64 address, size_t size,
                              i64 offset) {
  Result<IoBuffer> buffer = IoBuffer::of_user(address, size);
  if (!buffer) [[unlikely]]
    return stop_early(task, fd, access, offset, EFAULT);
  return transfer(task, fd, access, *buffer, offset);
}

Result<long> flush(Task& task, int fd, Inode::Sync what, int error_if_unseekable = EINVAL) {
  Borrowed<File> file = TRY(task.fds().get(fd));
  if (file->file_type().format == S_IFBLK) return zero_or_error(file->flush_device());
  Inode* inode = file->inode();
  if (!inode || (inode->type() != S_IFREG && !inode->is_directory()))
    return Error(error_if_unseekable);
  return zero_or_error(Ref<Inode>(*inode)->sync(what));
}

[[gnu::noinline]] Result<size_t> transfer_with_flags(Task& task, int fd, u32 access,
                                                     IoBuffer& buffer, i64 offset, int flags) {
  TRY(stop_early(task, fd, access, offset, 0));
  if (offset > 0 && static_cast<i64>(offset + buffer.remaining()) < 0) return Error(EINVAL);
  if (flags & ~(RWF_HIPRI | RWF_DSYNC | RWF_SYNC | RWF_NOWAIT | RWF_APPEND | kNoAppend))
    return Error(EOPNOTSUPP);
  if (flags & RWF_APPEND && flags & kNoAppend) return Error(EINVAL);
  buffer.dont_wait = flags & RWF_NOWAIT;
  if (access == kMayRead) return transfer(task, fd, access, buffer, offset);

  auto place = offset == kAtPosition ? std::nullopt : std::optional<u64>(offset);
  File& file = *TRY(file_for(task, fd, access));
  if (flags & kNoAppend && file.flags() & O_APPEND && file.inode())
    TRY(file.inode()->refuse_if(Inode::kAppendOnly));
  bool has_store = file.file_type().format == S_IFREG || file.file_type().format == S_IFBLK;
  size_t written =
      TRY(flags & (RWF_APPEND | kNoAppend)
              ? counted(task, access, file.write_appending(buffer, place, flags & RWF_APPEND))
              : transfer(task, fd, access, buffer, offset));
  if (has_store && flags & (RWF_DSYNC | RWF_SYNC))
    TRY(flush(task, fd, flags & RWF_SYNC ? Inode::Sync::kAll : Inode::Sync::kData));
  return written;
}

Result<size_t> transfer_vectors(Task& task, int fd, u32 access, UserIn<iovec> vectors, u32 count,
                                i64 offset, int flags) {
  if (offset < kAtPosition) return Error(EINVAL);
  IoVectors storage;
  Result<IoBuffer> buffer = storage.load(vectors, count);
  if (!buffer || buffer->remaining() == 0) [[unlikely]]
    return stop_early(task, fd, access, offset, buffer.error());
  if (flags) return transfer_with_flags(task, fd, access, *buffer, offset, flags);
  return transfer(task, fd, access, *buffer, offset);
}

Result<long> list_directory(Task& task, int fd, u64 address, unsigned size,
                            OpenDirectory::Format format) {
  auto* directory = TRY(task.fds().get(fd))->as<OpenDirectory>();
  if (!directory) return Error(ENOTDIR);
  IoBuffer to = TRY(IoBuffer::of_user(address, size));
  return directory->read_entries(to, format);
}

}  // namespace

[[gnu::flatten]] REPEATABLE_SYSCALL(read, int fd, u64 address, size_t size) {
  return transfer_bytes(task, fd, kMayRead, address, size, kAtPosition);
}
[[gnu::flatten]] REPEATABLE_SYSCALL(write, int fd, u64 address, size_t size) {
  return transfer_bytes(task, fd, kMayWrite, address, size, kAtPosition);
}

[[gnu::flatten]] REPEATABLE_SYSCALL(pread64, int fd, u64 address, size_t size, i64 offset) {
  if (offset < 0) return Error(EINVAL);
  return transfer_bytes(task, fd, kMayRead, address, size, offset);
}
[[gnu::flatten]] REPEATABLE_SYSCALL(pwrite64, int fd, u64 address, size_t size, i64 offset) {
  if (offset < 0) return Error(EINVAL);
  return transfer_bytes(task, fd, kMayWrite, address, size, offset);
}

[[gnu::flatten]] REPEATABLE_SYSCALL(preadv2, int fd, UserIn<iovec> vectors, size_t count,
                                    i64 offset, u64 /*high*/, int flags) {
  return transfer_vectors(task, fd, kMayRead, vectors, count, offset, flags);
}
[[gnu::flatten]] REPEATABLE_SYSCALL(pwritev2, int fd, UserIn<iovec> vectors, size_t count,
                                    i64 offset, u64 /*high*/, int flags) {
  return transfer_vectors(task, fd, kMayWrite, vectors, count, offset, flags);
}

REPEATABLE_SYSCALL(readv, int fd, UserIn<iovec> vectors, size_t count) {
  return sys_preadv2(task, fd, vectors, count, kAtPosition, 0, 0);
}
REPEATABLE_SYSCALL(writev, int fd, UserIn<iovec> vectors, size_t count) {
  return sys_pwritev2(task, fd, vectors, count, kAtPosition, 0, 0);
}
REPEATABLE_SYSCALL(preadv, int fd, UserIn<iovec> vectors, size_t count, i64 offset) {
  if (offset < 0) return Error(EINVAL);
  return sys_preadv2(task, fd, vectors, count, offset, 0, 0);
}
REPEATABLE_SYSCALL(pwritev, int fd, UserIn<iovec> vectors, size_t count, i64 offset) {
  if (offset < 0) return Error(EINVAL);
  return sys_pwritev2(task, fd, vectors, count, offset, 0, 0);
}

[[gnu::flatten]] SYSCALL(lseek, int fd, i64 offset, int whence) {
  Borrowed<File> file = TRY(task.fds().get(fd));
  if (whence < 0 || whence > SEEK_MAX) return Error(EINVAL);
  return file->seek(offset, whence);
}

REPEATABLE_SYSCALL(getdents64, int fd, u64 address, unsigned size) {
  return list_directory(task, fd, address, size, OpenDirectory::Format::kCurrent);
}
REPEATABLE_SYSCALL(getdents, int fd, u64 address, unsigned size) {
  return list_directory(task, fd, address, size, OpenDirectory::Format::kOld);
}

SYSCALL(sync) { return sync_hooks.call(), 0; }
SYSCALL(syncfs, int fd) {
  Inode* inode = TRY(task.fds().get(fd))->inode();
  return inode ? zero_or_error(Ref<Superblock>(inode->superblock())->sync()) : 0;
}
SYSCALL(fsync, int fd) { return flush(task, fd, Inode::Sync::kAll); }
SYSCALL(fdatasync, int fd) { return flush(task, fd, Inode::Sync::kData); }

SYSCALL(sync_file_range, int fd, i64 offset, i64 size, unsigned flags) {
  TRY(task.fds().get(fd));
  if (flags & ~SYNC_FILE_RANGE_WRITE_AND_WAIT || offset < 0 || size < 0 ||
      size > INT64_MAX - offset) {
    return Error(EINVAL);
  }
  return flush(task, fd, Inode::Sync::kData, ESPIPE);
}

SYSCALL(fadvise64, int fd, i64 /*offset*/, i64 size, int advice) {
  if (TRY(task.fds().get(fd))->file_type().format == S_IFIFO) return Error(ESPIPE);
  if (size < 0 || advice < POSIX_FADV_NORMAL || advice > POSIX_FADV_NOREUSE) return Error(EINVAL);
  return 0;
}

SYSCALL(readahead, int fd, i64 /*offset*/, i64 size) {
  Inode* inode = TRY(file_for(task, fd, kMayRead))->inode();
  if (!inode || inode->type() != S_IFREG || size < 0) return Error(EINVAL);
  return 0;
}
