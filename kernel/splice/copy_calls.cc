// Calls that copy from one file to another. They make their checks in Linux's order.
#include "kernel/splice/copy_calls.hh"

#include <linux/fs.h>

#include "fs/vfs/regular_file.hh"
#include "kernel/net/socket/socket.hh"
#include "kernel/process/pidfd.hh"
#include "kernel/splice/splice.hh"
#include "kernel/syscall/syscall.hh"

namespace {

struct Ends {
  Result<> open(Task& task, int source_fd, int sink_fd) {
    TRY(source.open(task.fds(), source_fd));
    return sink.open(task.fds(), sink_fd);
  }
  void open(File& from, File& to) {
    source.open(Ref(from));
    sink.open(Ref(to));
  }
  Result<> check_modes() const {
    return source.file->readable() && sink.file->writable() ? Result<>() : Error(EBADF);
  }
  bool may_wait(unsigned flags) const {
    auto is_impatient = [](const SpliceEnd& end) { return end.pipe && end.pipe->nonblocking(); };
    return !(flags & kSpliceNonblocking) && !is_impatient(source) && !is_impatient(sink);
  }
  Result<size_t> join_pipes(size_t count, unsigned flags, PipeContents contents) {
    if (!source.pipe || !sink.pipe || &source.pipe->pipe() == &sink.pipe->pipe())
      return Error(EINVAL);
    return splice_from_pipe(*source.pipe, sink, count, may_wait(flags), contents);
  }
  Result<size_t> fill_pipe(size_t count, unsigned flags) {
    // Of all sources, only a Unix socket heeds the pipe's wish not to wait.
    Socket* socket = source.file->as<Socket>();
    source.dont_wait = socket && socket->family() == AF_UNIX && !may_wait(flags);
    return splice_to_pipe(source, sink, count, may_wait(flags));
  }
  Result<size_t> splice(size_t count, unsigned flags) {
    TRY(check_modes());
    if (!source.pipe == !sink.pipe) return join_pipes(count, flags, PipeContents::kConsume);

    SpliceEnd& other = source.pipe ? sink : source;
    if ((source.has_offset || sink.has_offset) && !other.is_seekable) return Error(EINVAL);
    TRY(other.check_range(count));
    if (sink.pipe) return fill_pipe(count, flags);
    if (sink.file->flags() & O_APPEND) return Error(EINVAL);
    TRY(sink.check_kind(kMayWrite));
    TRY(sink.probe_offset());
    return splice_from_pipe(*source.pipe, sink, count, may_wait(flags), PipeContents::kConsume);
  }
  Result<size_t> tee(size_t count, unsigned flags) {
    TRY(check_modes());
    return join_pipes(count, flags, PipeContents::kKeep);
  }

  SpliceEnd source, sink;
};

}  // namespace

Result<size_t> splice_files(File& from, std::optional<i64> from_offset, File& to,
                            std::optional<i64> to_offset, size_t count, unsigned flags) {
  Ends ends;
  ends.open(from, to);
  if ((ends.source.pipe && from_offset) || (ends.sink.pipe && to_offset)) return Error(ESPIPE);
  if (from_offset) ends.source.set_offset(*from_offset);
  if (to_offset) ends.sink.set_offset(*to_offset);
  return ends.splice(count, flags);
}

Result<size_t> tee_files(File& from, File& to, size_t count, unsigned flags) {
  Ends ends;
  ends.open(from, to);
  return ends.tee(count, flags);
}

REPEATABLE_SYSCALL(splice, int from, UserInOut<i64> from_offset, int to, UserInOut<i64> to_offset,
                   size_t count, unsigned flags) {
  if (count == 0) return 0;
  if (flags & ~kSpliceFlags) return Error(EINVAL);
  Ends ends;
  auto& [source, sink] = ends;
  TRY(ends.open(task, from, to));
  if ((source.pipe && from_offset) || (sink.pipe && to_offset)) return Error(ESPIPE);
  TRY(sink.load_offset(to_offset));
  TRY(source.load_offset(from_offset));
  return ends.splice(count, flags);
}

REPEATABLE_SYSCALL(tee, int from, int to, size_t count, unsigned flags) {
  if (flags & ~kSpliceFlags) return Error(EINVAL);
  if (count == 0) return 0;
  Ends ends;
  TRY(ends.open(task, from, to));
  return ends.tee(count, flags);
}

// Only its flag says whether it waits, and O_NONBLOCK does not.
REPEATABLE_SYSCALL(vmsplice, int fd, UserIn<iovec> vectors, size_t count, unsigned flags) {
  if (flags & ~kSpliceFlags) return Error(EINVAL);
  File& file = *TRY(task.fds().get(fd));
  if (!file.readable() && !file.writable()) return Error(EBADF);
  IoVectors storage;
  IoBuffer buffer = TRY(storage.load(vectors, count));
  if (!buffer.remaining()) return 0;
  PipeEnd* end = file.as<PipeEnd>();
  if (!end) return Error(EBADF);

  buffer.dont_wait = true;
  Blocking blocking(file, !(flags & kSpliceNonblocking));
  for (;;) {
    if (!buffer.done()) {
      u32 least = std::min(buffer.remaining(), kPageSize);
      TRY(end->writable() ? end->await_room(blocking, least)
                          : Error(end->await_data(blocking).error()));
    }
    Result<size_t> moved = end->writable() ? end->write(buffer) : end->read(buffer);
    if (is_blocked() && buffer.remaining() && blocking.page_in(Error(EFAULT))) continue;
    if (moved.error() != EAGAIN) return moved;
    TRY(blocking.pause());
  }
}

REPEATABLE_SYSCALL(sendfile, int to, int from, UserInOut<i64> offset, size_t count) {
  if (offset) TRY(offset.store(TRY(offset.load())));
  Ends ends;
  auto& [source, sink] = ends;
  TRY(source.open(task.fds(), from));
  if (!source.file->readable()) return Error(EBADF);
  bool takes_offset = source.is_seekable || source.file->as<ProcessFile>();
  if (offset && !takes_offset) return Error(ESPIPE);
  TRY(source.load_offset(offset));
  TRY(source.check_range(count));
  count = std::min(count, IoBuffer::kMaxTransfer);
  TRY(sink.open(task.fds(), to));
  TRY(ends.check_modes());
  if (sink.pipe) return ends.fill_pipe(count, 0);

  TRY(sink.check_range(count));
  if (sink.file->flags() & O_APPEND || !source.file->seek(0, SEEK_CUR)) return Error(EINVAL);
  if (count) TRY(source.check_kind(kMayRead));
  return splice_directly(source, sink, count);
}

REPEATABLE_SYSCALL(copy_file_range, int from_fd, UserInOut<i64> from_offset, int to_fd,
                   UserInOut<i64> to_offset, size_t count, unsigned flags) {
  Ends ends;
  auto& [source, sink] = ends;
  TRY(ends.open(task, from_fd, to_fd));
  TRY(source.load_offset(from_offset));
  TRY(sink.load_offset(to_offset));
  if (flags != 0) return Error(EINVAL);
  Inode *from = source.file->inode(), *to = sink.file->inode();
  if ((from && from->is_directory()) || (to && to->is_directory())) return Error(EISDIR);
  if (!from || !to || from->type() != S_IFREG || to->type() != S_IFREG) return Error(EINVAL);
  TRY(ends.check_modes());
  if (sink.file->flags() & O_APPEND) return Error(EBADF);
  if (&from->superblock() != &to->superblock()) return Error(EXDEV);
  if (source.offset + count < count || sink.offset + count < count) return Error(EOVERFLOW);

  i64 size = from->as_regular() ? from->as_regular()->size() : 0;
  count = source.offset < size ? std::min<u64>(count, size - static_cast<u64>(source.offset)) : 0;
  if (u64 limit = task.limit(RLIMIT_FSIZE); sink.offset >= 0) {
    if (static_cast<u64>(sink.offset) >= limit) return exceed_size_limit();
    count = std::min(count, limit - sink.offset);
  }
  TRY(source.check_range(count));
  if (count > 0 && sink.offset == INT64_MAX) return Error(EFBIG);
  TRY(sink.check_range(0));
  u64 distance = std::max(source.offset, sink.offset) - std::min(source.offset, sink.offset);
  if (from == to && distance < count) return Error(EINVAL);
  if (count == 0) return 0;
  TRY(source.probe_offset());
  TRY(sink.probe_offset());
  return splice_directly(source, sink, count);
}
