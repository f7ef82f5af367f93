// Calls that read, write, seek and flush.
#include "fs/calls/io_calls.hh"

#include <linux/fadvise.h>

#include "fs/vfs/open_directory.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/task.hh"

namespace {

bool is_open_for(const File& file, u32 access) {
  return access == kMayRead ? file.readable() : file.writable();
}

bool has_offsets(File& file) {
  IoBuffer nothing;
  return file.file_type().format == S_IFREG || file.read_at(nothing, 0).error() != ESPIPE;
}

// A transfer checks its arguments in the order that is quickest. If one is wrong, this finds any
// fault of the descriptor, which Linux reports first.
[[gnu::cold, gnu::noinline]] Result<size_t> stop_early(File& file, u32 access, i64 offset,
                                                       int error) {
  if (file.flags() & O_PATH) return Error(EBADF);
  if (offset != kAtPosition && !has_offsets(file)) return Error(ESPIPE);
  if (!is_open_for(file, access)) return Error(EBADF);
  if (!(file.file_type().transfers & access)) return Error(EINVAL);
  return IoBuffer().done_or(error);
}

// For /proc/PID/io.
Result<size_t> counted(Task& task, u32 access, Result<size_t> moved) {
  return (access == kMayRead ? task.usage.reads : task.usage.writes).count(moved);
}

// A stream has stopped short at a page of the buffer that is not loaded. A file holds itself over
// any safe point in its write, so it is still borrowed afterwards.
[[gnu::cold, gnu::noinline]] size_t finish_writing(File& file, IoBuffer& from) {
  Ref<File> held = Ref<File>::upgrade(&file);
  while (held && from.remaining() > 0 && is_blocked() && await_blocker() && held->write(from)) {
  }
  return from.done();
}

Result<size_t> write_all(Task& task, File& file, IoBuffer& from) {
  Result<size_t> written = file.write(from);
  if (task.blocker && written) [[unlikely]]
    return finish_writing(file, from);
  return written;
}

Result<size_t> transfer(Task& task, File& file, u32 access, IoBuffer& buffer, i64 offset) {
  if (offset == kAtPosition) {
    if (!is_open_for(file, access)) return Error(EBADF);
    return counted(task, access,
                   access == kMayRead ? file.read(buffer) : write_all(task, file, buffer));
  }
  if (!is_open_for(file, access) || static_cast<i64>(offset + buffer.remaining()) < 0) [[unlikely]]
    return stop_early(file, access, offset, EINVAL);
  return counted(task, access,
                 access == kMayRead ? file.read_at(buffer, offset) : file.write_at(buffer, offset));
}

Result<size_t> transfer_bytes(Task& task, int fd, u32 access, u64 address, size_t size,
                              i64 offset) {
  File& file = *TRY(task.fds().get_any(fd));
  Result<IoBuffer> buffer = IoBuffer::of_user(address, size);
  if (!buffer) [[unlikely]]
    return stop_early(file, access, offset, EFAULT);
  return transfer(task, file, access, *buffer, offset);
}

[[gnu::noinline]] Result<size_t> transfer_with_flags(Task& task, File& file, u32 access,
                                                     IoBuffer& buffer, i64 offset, int flags) {
  TRY(stop_early(file, access, offset, 0));
  if (offset > 0 && static_cast<i64>(offset + buffer.remaining()) < 0) return Error(EINVAL);
  if (flags & ~kTransferFlags) return Error(EOPNOTSUPP);
  if (flags & RWF_APPEND && flags & kNoAppend) return Error(EINVAL);
  if (flags & RWF_NOWAIT) buffer.dont_wait = true;
  if (access == kMayRead) return transfer(task, file, access, buffer, offset);

  auto place = offset == kAtPosition ? std::nullopt : std::optional<u64>(offset);
  if (flags & kNoAppend && file.flags() & O_APPEND && file.inode())
    TRY(file.inode()->refuse_if(Inode::kAppendOnly));
  bool has_store = file.file_type().format == S_IFREG || file.file_type().format == S_IFBLK;
  size_t written =
      TRY(flags & (RWF_APPEND | kNoAppend)
              ? counted(task, access, file.write_appending(buffer, place, flags & RWF_APPEND))
              : transfer(task, file, access, buffer, offset));
  if (has_store && flags & (RWF_DSYNC | RWF_SYNC))
    TRY(flush_file(file, flags & RWF_SYNC ? Inode::Sync::kAll : Inode::Sync::kData));
  return written;
}

Result<size_t> transfer_vectors(Task& task, int fd, u32 access, UserIn<iovec> vectors, u32 count,
                                i64 offset, int flags) {
  if (offset < kAtPosition) return Error(EINVAL);
  File& file = *TRY(task.fds().get_any(fd));
  IoVectors storage;
  Result<IoBuffer> buffer = storage.load(vectors, count);
  if (!buffer || buffer->remaining() == 0) [[unlikely]]
    return stop_early(file, access, offset, buffer.error());
  return transfer_file(task, file, access, *buffer, offset, flags);
}

Result<long> list_directory(Task& task, int fd, u64 address, unsigned size,
                            OpenDirectory::Format format) {
  auto* directory = TRY(task.fds().get(fd))->as<OpenDirectory>();
  if (!directory) return Error(ENOTDIR);
  IoBuffer to = TRY(IoBuffer::of_user(address, size));
  return directory->read_entries(to, format);
}

}  // namespace

Result<size_t> transfer_file(Task& task, File& file, u32 access, IoBuffer& buffer, i64 offset,
                             int flags) {
  if (flags) return transfer_with_flags(task, file, access, buffer, offset, flags);
  return transfer(task, file, access, buffer, offset);
}

bool can_flush(File& file) {
  Inode* inode = file.inode();
  return file.file_type().format == S_IFBLK ||
         (inode && (inode->type() == S_IFREG || inode->is_directory()));
}

Result<long> flush_file(File& file, Inode::Sync what) {
  if (!can_flush(file)) return Error(EINVAL);
  if (file.file_type().format == S_IFBLK) return zero_or_error(file.flush_device());
  return zero_or_error(Ref<Inode>(*file.inode())->sync(what));
}

Result<long> flush_file_range(File& file, i64 offset, i64 size, unsigned flags) {
  if (flags & ~SYNC_FILE_RANGE_WRITE_AND_WAIT || offset < 0 || size < 0 ||
      size > INT64_MAX - offset) {
    return Error(EINVAL);
  }
  return can_flush(file) ? flush_file(file, Inode::Sync::kData) : Error(ESPIPE);
}

Result<long> advise_file(File& file, i64 size, int advice) {
  if (file.file_type().format == S_IFIFO) return Error(ESPIPE);
  if (size < 0 || advice < POSIX_FADV_NORMAL || advice > POSIX_FADV_NOREUSE) return Error(EINVAL);
  return 0;
}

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
SYSCALL(fsync, int fd) { return flush_file(*TRY(task.fds().get(fd)), Inode::Sync::kAll); }
SYSCALL(fdatasync, int fd) { return flush_file(*TRY(task.fds().get(fd)), Inode::Sync::kData); }

SYSCALL(sync_file_range, int fd, i64 offset, i64 size, unsigned flags) {
  return flush_file_range(*TRY(task.fds().get(fd)), offset, size, flags);
}

SYSCALL(fadvise64, int fd, i64 /*offset*/, i64 size, int advice) {
  return advise_file(*TRY(task.fds().get(fd)), size, advice);
}

SYSCALL(readahead, int fd, i64 /*offset*/, i64 size) {
  Borrowed<File> file = TRY(task.fds().get(fd));
  if (!file->readable()) return Error(EBADF);
  if (!file->inode() || file->inode()->type() != S_IFREG || size < 0) return Error(EINVAL);
  return 0;
}
