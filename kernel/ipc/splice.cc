// splice, tee and vmsplice. They copy, by way of a kernel page, and never share pages.
#include "kernel/ipc/pipe.hh"
#include "kernel/proc/syscall.hh"

namespace {

// Linux keeps these out of its UAPI headers. All but SPLICE_F_NONBLOCK are hints.
constexpr unsigned kSpliceNonblocking = 2, kSpliceFlags = 15;

// One end of a splice.
struct End {
  static Result<End> open(Task& task, int fd, UserInOut<i64> offset_address) {
    End end = {TRY(TRY(task.fds().get(fd))->hold()), nullptr, offset_address};
    end.pipe = end.file->as<PipeEnd>();
    if (!offset_address) return end;
    if (end.pipe) return Error(ESPIPE);
    end.offset = TRY(offset_address.load());
    if (end.offset < 0) return Error(EINVAL);
    return end;
  }

  Result<size_t> read(IoBuffer to) {
    return moved(offset_address ? file->read_at(to, offset) : file->read(to));
  }
  Result<size_t> write(IoBuffer from) {
    return moved(offset_address ? file->write_at(from, offset) : file->write(from));
  }
  Result<size_t> moved(Result<size_t> count) {
    offset += TRY(count);
    TRY(offset_address.store_unless_null(offset));
    return count;
  }

  Ref<File> file;
  PipeEnd* pipe = nullptr;
  UserInOut<i64> offset_address;
  i64 offset = 0;
};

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
    pipe_.writers.acted.wake_all(kInputReady);
  }

  // Copies what there is after the first `skipped` bytes.
  std::span<u8> copy(size_t skipped, std::span<u8> to) {
    if (!granted_) return {};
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

class Splice : Pinned {
 public:
  Splice(End from, End to, size_t size, unsigned flags)
      : from_(std::move(from)), to_(std::move(to)), size_(std::min(size, IoBuffer::kMaxTransfer)) {
    auto is_impatient = [](const End& end) { return end.pipe && end.pipe->nonblocking(); };
    may_wait_ = !(flags & kSpliceNonblocking) && !is_impatient(from_) && !is_impatient(to_);
  }

  enum class Source : u8 { kConsume, kKeep };
  Result<size_t> run(Source source) {
    if (!from_.file->readable() || !to_.file->writable()) return Error(EBADF);
    if (from_.pipe ? to_.pipe && &from_.pipe->pipe() == &to_.pipe->pipe() : !to_.pipe) {
      return Error(EINVAL);
    }
    if (!to_.pipe && (to_.file->flags() & O_APPEND)) return Error(EINVAL);
    page_ = TRY(HeapArray<u8>::create(kPageSize));
    Result<> outcome = from_.pipe ? drain(source) : fill();
    if (done_ == 0) TRY(outcome);
    return done_;
  }

 private:
  // Only the first bytes are worth waiting for.
  bool may_wait() const { return may_wait_ && done_ == 0; }

  Result<std::span<u8>> next_buffer() {
    size_t size = std::min(size_ - done_, kPageSize);
    if (done_) yield_point();
    if (to_.pipe) {
      Blocking blocking(*to_.pipe, may_wait());
      TRY(to_.pipe->await_room(blocking, size));
    }
    return std::span(page_.data(), size);
  }

  // Bytes that have left their source go in even if another writer has taken the room meanwhile.
  Result<size_t> put_in_pipe(std::span<u8> bytes) {
    Pipe& pipe = to_.pipe->pipe();
    IoBuffer from = IoBuffer::of_kernel(bytes);
    ByteStream::Writer writer(pipe.stream);
    Result<u32> added = 0;
    while (added && from.remaining()) added = writer.append(from.remaining(), {}, from);
    pipe.writers.acted.wake_all(kInputReady);
    return from.done_or(added.error());
  }

  Result<> fill() {
    while (done_ < size_) {
      std::span<u8> buffer = TRY(next_buffer());
      IoBuffer to = IoBuffer::of_kernel(buffer);
      to.dont_wait = done_ > 0;
      size_t count = TRY(from_.read(to));
      done_ += TRY(put_in_pipe(buffer.first(count)));
      if (count < buffer.size()) break;
    }
    return {};
  }

  Result<> drain(Source source) {
    while (done_ == 0) {
      Blocking blocking(*from_.pipe, may_wait());
      if (!TRY(from_.pipe->await_data(blocking))) break;
      Loan loan(from_.pipe->pipe());
      while (done_ < size_) {
        std::span<u8> bytes = loan.copy(source == Source::kKeep ? done_ : 0, TRY(next_buffer()));
        if (bytes.empty()) break;
        size_t count = TRY(to_.pipe ? put_in_pipe(bytes) : to_.write(IoBuffer::of_kernel(bytes)));
        if (source == Source::kConsume) loan.consume(count);
        done_ += count;
        if (count < bytes.size()) return {};
      }
    }
    return {};
  }

  End from_, to_;
  const size_t size_;
  size_t done_ = 0;
  bool may_wait_;
  HeapArray<u8> page_;
};

}  // namespace

SYSCALL(splice, int from, UserInOut<i64> from_offset, int to, UserInOut<i64> to_offset, size_t size,
        unsigned flags) {
  if (size == 0) return 0;
  if (flags & ~kSpliceFlags) return Error(EINVAL);
  End source = TRY(End::open(task, from, from_offset)), sink = TRY(End::open(task, to, to_offset));
  return Splice(std::move(source), std::move(sink), size, flags).run(Splice::Source::kConsume);
}

SYSCALL(tee, int from, int to, size_t size, unsigned flags) {
  if (flags & ~kSpliceFlags) return Error(EINVAL);
  if (size == 0) return 0;
  End source = TRY(End::open(task, from, {})), sink = TRY(End::open(task, to, {}));
  if (!source.pipe || !sink.pipe) return Error(EINVAL);
  return Splice(std::move(source), std::move(sink), size, flags).run(Splice::Source::kKeep);
}

REPEATABLE_SYSCALL(vmsplice, int fd, UserIn<iovec> vectors, size_t count, unsigned flags) {
  if (flags & ~kSpliceFlags) return Error(EINVAL);
  PipeEnd* end = TRY(task.fds().get(fd))->as<PipeEnd>();
  if (!end) return Error(EBADF);
  IoVectors storage;
  IoBuffer buffer = TRY(storage.load(vectors, count));
  buffer.dont_wait = flags & kSpliceNonblocking;
  if (!end->writable()) return end->read(buffer);
  buffer.limit(
      std::max<size_t>(end->pipe().stream.capacity() - end->pipe().stream.size(), kPageSize));
  return end->write(buffer);
}
