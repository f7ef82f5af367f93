// Calls that copy from one file to another.
#include "fs/open_regular_file.hh"
#include "kernel/proc/syscall.hh"

namespace {

constexpr size_t kCarrierSize = 16 * kPageSize;

// One end of a copy: a file, and either the offset that the program keeps or the file's position.
class End {
 public:
  Result<> open(Task& task, int fd, UserInOut<i64> pointer) {
    file = TRY(TRY(task.fds().get(fd))->hold());
    pointer_ = pointer;
    offset = pointer ? TRY(pointer.load()) : file->seek(0, SEEK_CUR).take();
    return {};
  }
  Result<> advance(size_t count) {
    if (pointer_) return pointer_.store(offset + count);
    TRY(file->seek(offset + count, SEEK_SET));
    return {};
  }

  Ref<File> file;
  i64 offset = 0;

 private:
  UserInOut<i64> pointer_;
};

// The bytes go through a buffer, because write(IoBuffer&, done) may sleep and so cannot be given
// the source's own pages.
Result<size_t> copy(End& source, size_t count, auto write) {
  count = std::min(count, IoBuffer::kMaxTransfer);
  if (count == 0) return 0;
  auto carrier = HeapArray<u8>::create(std::min(count, kCarrierSize));
  if (!carrier) carrier = TRY(HeapArray<u8>::create(kPageSize));

  size_t done = 0;
  int error = 0;
  while (done < count && !interrupted(current_task(), Interrupt::kFatalSignal)) {
    IoBuffer in = IoBuffer::of_kernel({carrier->data(), std::min(count - done, carrier->size())});
    if ((error = source.file->read_at(in, source.offset + done).error()) || in.done() == 0) break;
    IoBuffer out = IoBuffer::of_kernel({carrier->data(), in.done()});
    Result<size_t> written = write(out, done);
    done += *written;
    if ((error = written.error()) || *written < in.done()) break;
    yield_point();
  }
  if (done == 0 && error) return Error(error == ESPIPE || error == EISDIR ? EINVAL : error);
  TRY(source.advance(done));
  return done;
}

}  // namespace

REPEATABLE_SYSCALL(sendfile, int to_fd, int from_fd, UserInOut<i64> offset, size_t count) {
  End source;
  TRY(source.open(task, from_fd, offset));
  if (!source.file->readable()) return Error(EBADF);
  if (offset) TRY(source.file->seek(0, SEEK_CUR));
  Ref<File> sink = TRY(TRY(task.fds().get(to_fd))->hold());
  if (!sink->writable()) return Error(EBADF);
  if (source.offset < 0 || static_cast<i64>(count) < 0 || sink->flags() & O_APPEND)
    return Error(EINVAL);
  return copy(source, count, [&](IoBuffer& bytes, size_t done) {
    // Once some bytes have gone into a pipe, the call does not wait for its reader.
    bytes.dont_wait = sink->kind() == File::Kind::kPipe && done > 0;
    return sink->write(bytes);
  });
}

REPEATABLE_SYSCALL(copy_file_range, int from_fd, UserInOut<i64> from_offset, int to_fd,
                   UserInOut<i64> to_offset, size_t count, unsigned flags) {
  End source, sink;
  TRY(source.open(task, from_fd, from_offset));
  TRY(sink.open(task, to_fd, to_offset));
  if (flags != 0) return Error(EINVAL);
  if (source.file->kind() == File::Kind::kDirectory ||
      sink.file->kind() == File::Kind::kDirectory) {
    return Error(EISDIR);
  }
  auto* from = source.file->as<OpenRegularFile>();
  if (!from || !sink.file->as<OpenRegularFile>()) return Error(EINVAL);
  if (!from->readable() || !sink.file->writable() || sink.file->flags() & O_APPEND)
    return Error(EBADF);
  if (source.offset + count < count || sink.offset + count < count) return Error(EOVERFLOW);
  if (source.offset < 0 || sink.offset < 0) return Error(EINVAL);

  u64 size = from->contents().size();
  count = std::min<u64>(count, size - std::min<u64>(size, source.offset));
  u64 distance =
      source.offset < sink.offset ? sink.offset - source.offset : source.offset - sink.offset;
  if (from->inode() == sink.file->inode() && distance < count) return Error(EINVAL);
  size_t copied = TRY(copy(source, count, [&](IoBuffer& bytes, size_t done) {
    return sink.file->write_at(bytes, sink.offset + done);
  }));
  TRY(sink.advance(copied));
  return copied;
}
