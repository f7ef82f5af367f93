// Calls that read, write, seek and flush.
#include <linux/fadvise.h>

#include "fs/open_directory.hh"
#include "fs/open_regular_file.hh"
#include "kernel/proc/syscall.hh"

namespace {

constexpr i64 kAtPosition = -1;

Result<File*> file_to_read(Task& task, int fd) {
  File* file = TRY(task.fds().get_any(fd)).get();
  if (!file->readable()) return Error(EBADF);
  return file;
}

Result<File*> file_to_write(Task& task, int fd) {
  File* file = TRY(task.fds().get_any(fd)).get();
  if (!file->writable()) return Error(EBADF);
  return file;
}

// A file with no position says so before it says that it is open the wrong way.
[[gnu::noinline]] Error refuse_at_offset(Task& task, int fd) {
  Result<Borrowed<File>> file = task.fds().get(fd);
  return Error(file && (*file)->seek(0, SEEK_CUR).error() == ESPIPE ? ESPIPE : EBADF);
}

Result<size_t> read_at(Task& task, int fd, IoBuffer& to, i64 offset) {
  if (offset < 0 || static_cast<i64>(offset + to.remaining()) < 0) return Error(EINVAL);
  Result<File*> file = file_to_read(task, fd);
  if (!file) return refuse_at_offset(task, fd);
  return (*file)->read_at(to, offset);
}

Result<size_t> write_at(Task& task, int fd, IoBuffer& from, i64 offset) {
  if (offset < 0 || static_cast<i64>(offset + from.remaining()) < 0) return Error(EINVAL);
  Result<File*> file = file_to_write(task, fd);
  if (!file) return refuse_at_offset(task, fd);
  return (*file)->write_at(from, offset);
}

Result<IoBuffer> load_vectors(IoVectors& storage, UserIn<iovec> vectors, size_t count, int flags) {
  IoBuffer buffer = TRY(storage.load(vectors, count));
  if (flags & ~(RWF_HIPRI | RWF_DSYNC | RWF_SYNC | RWF_NOWAIT | RWF_APPEND))
    return Error(EOPNOTSUPP);
  buffer.dont_wait = flags & RWF_NOWAIT;
  return buffer;
}

Result<long> list_directory(Task& task, int fd, u64 address, unsigned size,
                            OpenDirectory::Format format) {
  auto* directory = TRY(task.fds().get(fd))->as<OpenDirectory>();
  if (!directory) return Error(ENOTDIR);
  IoBuffer to = TRY(IoBuffer::of_user(address, size));
  return directory->read_entries(to, format);
}

// Files live in memory, so there is never anything to flush.
Result<long> flush(Task& task, int fd, int error_if_unseekable) {
  Inode* inode = TRY(task.fds().get(fd))->inode();
  if (!inode || (inode->type() != S_IFREG && !inode->is_directory()))
    return Error(error_if_unseekable);
  return 0;
}

}  // namespace

[[gnu::flatten]] REPEATABLE_SYSCALL(read, int fd, u64 address, size_t size) {
  File* file = TRY(file_to_read(task, fd));
  IoBuffer to = TRY(IoBuffer::of_user(address, size));
  return file->read(to);
}

[[gnu::flatten]] REPEATABLE_SYSCALL(write, int fd, u64 address, size_t size) {
  File* file = TRY(file_to_write(task, fd));
  IoBuffer from = TRY(IoBuffer::of_user(address, size));
  return file->write(from);
}

[[gnu::flatten]] REPEATABLE_SYSCALL(pread64, int fd, u64 address, size_t size, i64 offset) {
  IoBuffer to = TRY(IoBuffer::of_user(address, size));
  return read_at(task, fd, to, offset);
}

[[gnu::flatten]] REPEATABLE_SYSCALL(pwrite64, int fd, u64 address, size_t size, i64 offset) {
  IoBuffer from = TRY(IoBuffer::of_user(address, size));
  return write_at(task, fd, from, offset);
}

REPEATABLE_SYSCALL(preadv2, int fd, UserIn<iovec> vectors, size_t count, i64 offset, u64 /*high*/,
                   int flags) {
  IoVectors storage;
  IoBuffer to = TRY(load_vectors(storage, vectors, count, flags));
  if (offset != kAtPosition) return read_at(task, fd, to, offset);
  File* file = TRY(file_to_read(task, fd));
  return to.remaining() > 0 ? file->read(to) : 0;
}

REPEATABLE_SYSCALL(pwritev2, int fd, UserIn<iovec> vectors, size_t count, i64 offset, u64 /*high*/,
                   int flags) {
  IoVectors storage;
  IoBuffer from = TRY(load_vectors(storage, vectors, count, flags));
  if (flags & RWF_APPEND && offset >= kAtPosition) {
    Result<File*> any = file_to_write(task, fd);
    if (auto* file = any ? (*any)->as<OpenRegularFile>() : nullptr) {
      return file->append(from, offset == kAtPosition);
    }
  }
  if (offset != kAtPosition) return write_at(task, fd, from, offset);
  File* file = TRY(file_to_write(task, fd));
  return from.remaining() > 0 ? file->write(from) : 0;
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

SYSCALL(sync) { return 0; }
SYSCALL(syncfs, int fd) {
  TRY(task.fds().get(fd));
  return 0;
}
SYSCALL(fsync, int fd) { return flush(task, fd, EINVAL); }
SYSCALL(fdatasync, int fd) { return flush(task, fd, EINVAL); }

SYSCALL(sync_file_range, int fd, i64 offset, i64 size, unsigned flags) {
  TRY(task.fds().get(fd));
  if (flags & ~SYNC_FILE_RANGE_WRITE_AND_WAIT || offset < 0 || size < 0 ||
      size > INT64_MAX - offset) {
    return Error(EINVAL);
  }
  return flush(task, fd, ESPIPE);
}

SYSCALL(fadvise64, int fd, i64 /*offset*/, i64 size, int advice) {
  if (TRY(task.fds().get(fd))->kind() == File::Kind::kPipe) return Error(ESPIPE);
  if (size < 0 || advice < POSIX_FADV_NORMAL || advice > POSIX_FADV_NOREUSE) return Error(EINVAL);
  return 0;
}

SYSCALL(readahead, int fd) {
  if (!TRY(file_to_read(task, fd))->as<OpenRegularFile>()) return Error(EINVAL);
  return 0;
}
