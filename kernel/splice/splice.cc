#include "kernel/splice/splice.hh"

#include <linux/fs.h>
#include <linux/major.h>

#include "fs/memfs/open_file.hh"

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

// Most transfers are this loop. A source gives bytes with read(), and keeps them until advance().
// They go through a buffer, because the sink may sleep and so cannot be given the source's own
// pages.
Result<size_t> copy(auto& source, SpliceEnd& sink, size_t count, HeapArray<u8> buffer) {
  auto step = [&](size_t most) -> Result<size_t> {
    IoBuffer to = IoBuffer::of_kernel({buffer.data(), most});
    if (TRY(source.read(to)) == 0) return 0;
    IoBuffer from = IoBuffer::of_kernel({buffer.data(), to.done()});
    size_t moved = TRY(sink.write(from));
    source.advance(moved);
    return moved;
  };
  for (size_t done = 0;;) {
    size_t most = std::min(count - done, buffer.size());
    Result<size_t> moved = step(most);
    if (!moved) return done ? done : moved;
    done += *moved;
    if (*moved < most || done == count) return done;
    yield_point();
    if (interrupted(current_thread(), Interrupt::kFatalSignal)) return done;
  }
}

// Between a file's pages and a sink that need not sleep, one copy is enough. This stops at anything
// unusual, such as a hole or an error, and leaves that to the general loop.
size_t copy_from_pages(RegularFile& file, SpliceEnd& source, SpliceEnd& sink, size_t count) {
  for (size_t done = 0;; yield_point()) {
    std::array<iovec, kSpliceStep / kPageSize> pieces;
    size_t lent = file.lend(source.offset, count - done, pieces);
    if (lent == 0) return done;
    IoBuffer from = IoBuffer::of_borrowed(pieces.data(), lent);
    size_t moved = *sink.write(from);
    source.advance(moved);
    done += moved;
    if (moved < lent || done == count) return done;
    if (interrupted(current_thread(), Interrupt::kFatalSignal)) return done;
  }
}

Result<size_t> copy_from_seekable(SpliceEnd& source, SpliceEnd& sink, size_t count) {
  RegularFile* file = source.file->inode()->as_regular();
  size_t done = 0;
  if (file && (sink.pipe || (sink.file->as<OpenMemfsFile>() && sink.file->inode() != file))) {
    source.file->note_access();
    done = copy_from_pages(*file, source, sink, count);
    if (done > 0) source.file->announce(IN_ACCESS);
    if (done == count || static_cast<u64>(source.offset) >= file->size()) return done;
  }
  Result<HeapArray<u8>> buffer = create_buffer(count - done);
  Result<size_t> rest =
      buffer ? copy(source, sink, count - done, buffer.take()) : Error(buffer.error());
  return rest || done ? done + *rest : rest;
}

// Returns how many of the bytes to offer, which is some.
Result<size_t> await_room_for(PipeEnd& sink, size_t count, bool may_wait) {
  size_t least = std::min(count, kPageSize);
  Blocking blocking(sink, may_wait);
  TRY(sink.await_room(blocking, least));
  return std::clamp<size_t>(round_down(sink.pipe().stream.room(), kPageSize), least, count);
}

// The first bytes of a pipe, which no other reader can have while this lasts.
class PipeSource : Pinned {
 public:
  PipeSource(Pipe& pipe, PipeContents contents) : pipe_(pipe), contents_(contents) {
    ByteStream::Reader exclusion(pipe.stream);
    is_granted_ = !pipe.is_splicing.exchange(true);
  }
  ~PipeSource() {
    if (!is_granted_) return;
    pipe_.is_splicing = false;
    pipe_.wake_next_reader();
  }
  explicit operator bool() const { return is_granted_; }

  Result<size_t> read(IoBuffer& to) {
    ByteStream::Reader reader(pipe_.stream);
    skip(reader, kept_);
    while (size_t size = std::min(to.remaining(), reader.front().size())) {
      TRY(to.put(reader.front().data(), size));
      reader.skip(size);
    }
    return to.done();
  }
  void advance(size_t count) {
    if (contents_ == PipeContents::kKeep) return void(kept_ += count);
    ByteStream::Reader reader(pipe_.stream);
    skip(reader, count);
    reader.commit();
    pipe_.readers.waiters.wake_one(kOutputReady);
  }

 private:
  static void skip(ByteStream::Reader& reader, size_t count) {
    for (size_t size; (size = std::min(count, reader.front().size())); count -= size)
      reader.skip(size);
  }

  Pipe& pipe_;
  const PipeContents contents_;
  size_t kept_ = 0;
  bool is_granted_;
};

}  // namespace

void SpliceEnd::open(Ref<File> opened) {
  file = std::move(opened);
  pipe = file->as<PipeEnd>();
  Result<u64> position = file->seek(0, SEEK_CUR);
  is_seekable = position && file->inode();
  offset = *position;
}

Result<> SpliceEnd::load_offset(UserInOut<i64> pointer) {
  if ((pointer_ = pointer)) set_offset(TRY(pointer.load()));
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
  if (pipe) {
    Result<> added = ByteStream::Writer(pipe->pipe().stream).append_all(from, reserved);
    if (from.done()) pipe->pipe().writers.waiters.wake_one(kInputReady);
    return from.done_or(added.error());
  }
  TRY(check_kind(kMayWrite));
  if (!has_offset) return file->write(from);
  size_t count = TRY(file->write_at(from, offset));
  advance(count);
  return count;
}

// The bytes have moved, so the call must succeed whatever another thread has done to the offset.
void SpliceEnd::advance(size_t count) {
  if (!is_seekable || count == 0) return;
  offset += count;
  has_offset ? static_cast<void>(pointer_.store_unless_null(offset))
             : static_cast<void>(file->seek(offset, SEEK_SET));
}

Result<size_t> splice_to_pipe(SpliceEnd& source, SpliceEnd& sink, size_t count, bool may_wait) {
  count = TRY(await_room_for(*sink.pipe, count, may_wait));
  if (count == 0) return 0;
  TRY(source.check_kind(kMayRead));
  TRY(source.probe_offset());

  // What a socket or a terminal gives cannot be put back, and a datagram must be read whole.
  if (source.is_seekable) return copy_from_seekable(source, sink, count);
  TRY(sink.reserved.cover(count = std::min(count, kSpliceStep)));
  return copy(source, sink, count, TRY(HeapArray<u8>::create(count)));
}

Result<size_t> splice_from_pipe(PipeEnd& source, SpliceEnd& sink, size_t count, bool may_wait,
                                PipeContents contents) {
  for (;; yield_point()) {
    Blocking blocking(source, may_wait);
    bool has_data = TRY(source.await_data(blocking));
    size_t most = std::min<size_t>(count, source.pipe().stream.size());
    if (sink.pipe) most = TRY(await_room_for(*sink.pipe, most, may_wait));
    if (!has_data) return 0;
    PipeSource first_bytes(source.pipe(), contents);
    most = std::min<size_t>(most, source.pipe().stream.size());
    if (first_bytes && most) return copy(first_bytes, sink, most, TRY(create_buffer(most)));
    // Another reader came first.
  }
}

Result<size_t> splice_directly(SpliceEnd& source, SpliceEnd& sink, size_t count) {
  count = std::min(count, IoBuffer::kMaxTransfer);
  return count ? copy_from_seekable(source, sink, count) : 0;
}
