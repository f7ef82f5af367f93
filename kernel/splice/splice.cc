#include "kernel/splice/splice.hh"

#include <linux/fs.h>
#include <linux/major.h>

namespace {

// The most that goes through the kernel's buffer at a time.
constexpr size_t kSpliceStep = 16 * kPageSize;

// The kMay bits for the directions in which Linux can splice the file.
u32 splice_access(File& file) {
  constexpr u32 kNull = device_number(MEM_MAJOR, 3), kFull = device_number(MEM_MAJOR, 7);
  u32 format = file.file_type().format;
  if (format == S_IFREG || format == S_IFSOCK || format == S_IFCHR) return kMayRead | kMayWrite;
  if (&file.file_type() != &kPlainFile || !file.inode()) return 0;
  Status status;
  file.describe(status, STATX_TYPE);
  return (status.st_rdev == kNull ? 0 : kMayRead) | (status.st_rdev == kFull ? 0 : kMayWrite);
}

// A smaller buffer will do for a source that can be read in pieces.
Result<HeapArray<u8>> create_buffer(size_t count) {
  auto buffer = HeapArray<u8>::create(std::min(count, kSpliceStep));
  return buffer || count <= kPageSize ? std::move(buffer) : HeapArray<u8>::create(kPageSize);
}

// Runs step(most, done), which returns the bytes that it moved, until it moves fewer than `most`.
Result<size_t> move_in_steps(size_t count, size_t step_size, auto step) {
  for (size_t done = 0;;) {
    size_t most = std::min(count - done, step_size);
    Result<size_t> moved = step(most, done);
    if (!moved) return done ? done : moved;
    done += *moved;
    if (*moved < most || done == count) return done;
    yield_point();
    if (interrupted(current_thread(), Interrupt::kFatalSignal)) return done;
  }
}

// Returns how many of the bytes to offer, which is some.
Result<size_t> await_room_for(PipeEnd& sink, size_t count, bool may_wait) {
  size_t least = std::min(count, kPageSize);
  Blocking blocking(sink, may_wait);
  TRY(sink.await_room(blocking, least));
  return std::clamp<size_t>(round_down(sink.pipe().stream.room(), kPageSize), least, count);
}

// The bytes go in even if another writer has taken the room meanwhile.
Result<size_t> put_in_pipe(Pipe& pipe, std::span<u8> bytes, ByteStream::Reservation& reserved) {
  IoBuffer from = IoBuffer::of_kernel(bytes);
  Result<> added = ByteStream::Writer(pipe.stream).append_all(from, reserved);
  if (from.done()) pipe.writers.acted.wake_all(kInputReady);
  return from.done_or(added.error());
}

// The first bytes of a pipe, which no other reader can have until the loan ends.
class Loan : Pinned {
 public:
  explicit Loan(Pipe& pipe) : pipe_(pipe) {
    ByteStream::Reader exclusion(pipe.stream);
    granted_ = !pipe.lent.exchange(true);
  }
  ~Loan() {
    if (!granted_) return;
    pipe_.lent = false;
    pipe_.writers.acted.wake_all(0);  // only readers have waited for this
  }
  explicit operator bool() const { return granted_; }

  // Copies what there is after the first `skipped` bytes.
  std::span<u8> copy(size_t skipped, std::span<u8> to) {
    ByteStream::Reader reader(pipe_.stream);
    pass(reader, skipped, nullptr);
    return to.first(pass(reader, to.size(), to.data()));
  }
  void consume(size_t count) {
    ByteStream::Reader reader(pipe_.stream);
    pass(reader, count, nullptr);
    reader.commit();
    pipe_.readers.acted.wake_all(kOutputReady);
  }

 private:
  static size_t pass(ByteStream::Reader& reader, size_t count, u8* copy) {
    size_t done = 0;
    while (size_t size = std::min(count - done, reader.front().size())) {
      if (copy) copy_bytes(copy + done, reader.front().data(), size);
      reader.skip(size);
      done += size;
    }
    return done;
  }

  Pipe& pipe_;
  bool granted_;
};

Result<size_t> drain(Loan& loan, SpliceEnd& sink, size_t count, PipeContents contents) {
  HeapArray<u8> buffer = TRY(create_buffer(count));
  return move_in_steps(count, buffer.size(), [&](size_t most, size_t done) -> Result<size_t> {
    bool keeps = contents == PipeContents::kKeep;
    std::span<u8> bytes = loan.copy(keeps ? done : 0, {buffer.data(), most});
    IoBuffer from = IoBuffer::of_kernel(bytes);
    ByteStream::Reservation none;
    size_t moved = TRY(sink.pipe ? put_in_pipe(sink.pipe->pipe(), bytes, none) : sink.write(from));
    if (!keeps) loan.consume(moved);
    return moved;
  });
}

}  // namespace

Result<> SpliceEnd::open(FdTable& table, int fd) {
  file = TRY(TRY(table.get(fd))->hold());
  pipe = file->as<PipeEnd>();
  Result<u64> position = file->seek(0, SEEK_CUR);
  is_seekable = position && file->inode();
  offset = *position;
  return {};
}

Result<> SpliceEnd::load_offset(UserInOut<i64> pointer) {
  if ((pointer_ = pointer)) offset = TRY(pointer.load());
  return {};
}

Result<> SpliceEnd::check_range(size_t count) const {
  bool overflows = offset < 0 || count > static_cast<u64>(INT64_MAX - offset);
  return overflows ? Error(EINVAL) : Result<>();
}

Result<> SpliceEnd::check_kind(u32 access) const {
  return splice_access(*file) & access ? Result<>() : Error(EINVAL);
}

Result<size_t> SpliceEnd::write(IoBuffer& from) {
  if (!pointer_) return file->write(from);
  size_t count = TRY(file->write_at(from, offset));
  advance(count);
  return count;
}

// The bytes have moved, so the call must succeed whatever another thread has done to the offset.
void SpliceEnd::advance(size_t count) {
  if (!is_seekable || count == 0) return;
  offset += count;
  pointer_ ? static_cast<void>(pointer_.store(offset))
           : static_cast<void>(file->seek(offset, SEEK_SET));
}

Result<size_t> splice_to_pipe(SpliceEnd& source, PipeEnd& sink, size_t count, bool may_wait) {
  count = TRY(await_room_for(sink, count, may_wait));
  if (count == 0) return 0;
  TRY(source.check_kind(kMayRead));
  TRY(source.probe_offset());

  // What a socket or a terminal gives cannot be put back, and a datagram must be read whole.
  ByteStream::Reservation reserved;
  if (!source.is_seekable) TRY(reserved.cover(count = std::min(count, kSpliceStep)));
  auto buffer = TRY(source.is_seekable ? create_buffer(count) : HeapArray<u8>::create(count));
  return move_in_steps(count, buffer.size(), [&](size_t most, size_t) -> Result<size_t> {
    IoBuffer to = IoBuffer::of_kernel({buffer.data(), most});
    to.dont_wait = source.dont_wait;
    TRY(source.read(to));
    size_t moved = TRY(put_in_pipe(sink.pipe(), {buffer.data(), to.done()}, reserved));
    source.advance(moved);
    return moved;
  });
}

Result<size_t> splice_from_pipe(PipeEnd& source, SpliceEnd& sink, size_t count, bool may_wait,
                                PipeContents contents) {
  for (;; yield_point()) {
    Blocking blocking(source, may_wait);
    bool has_data = TRY(source.await_data(blocking));
    size_t most = std::min<size_t>(count, source.pipe().stream.size());
    if (sink.pipe) most = TRY(await_room_for(*sink.pipe, most, may_wait));
    if (!has_data) return 0;
    Loan loan(source.pipe());
    most = std::min<size_t>(most, source.pipe().stream.size());
    if (loan && most) return drain(loan, sink, most, contents);  // or another reader came first
  }
}

// The bytes go through a buffer, because the sink may sleep and so cannot be given the source's own
// pages.
Result<size_t> splice_directly(SpliceEnd& source, SpliceEnd& sink, size_t count) {
  count = std::min(count, IoBuffer::kMaxTransfer);
  if (count == 0) return 0;
  HeapArray<u8> buffer = TRY(create_buffer(count));
  return move_in_steps(count, buffer.size(), [&](size_t most, size_t) -> Result<size_t> {
    IoBuffer to = IoBuffer::of_kernel({buffer.data(), most});
    if (TRY(source.read(to)) == 0) return 0;
    TRY(sink.check_kind(kMayWrite));
    IoBuffer from = IoBuffer::of_kernel({buffer.data(), to.done()});
    size_t moved = TRY(sink.write(from));
    source.advance(moved);
    return moved;
  });
}
