// Moving bytes between files in the kernel. They are copied, and pages are never shared.
//
// No byte leaves its source unless it has arrived, or the memory for it is in hand. So a transfer
// that fails has done nothing, and one that stops early gives its count.
#pragma once

#include "fs/fd/fd_table.hh"
#include "kernel/ipc/pipe/pipe.hh"

// One end of a transfer: a file, and either the offset that the program keeps or its position.
class SpliceEnd {
 public:
  // Without an offset it stands at the file's position.
  void open(Ref<File> opened);
  Result<> open(FdTable& table, int fd) {
    return open(TRY(TRY(table.get(fd))->hold())), Result<>();
  }
  // An offset that is written back nowhere.
  void set_offset(i64 given) { offset = given, has_offset = true; }
  // These two do nothing with a null pointer.
  Result<> load_offset(UserInOut<i64> pointer);
  // Finds out, before any byte moves, whether the offset can be written back.
  Result<> probe_offset() const { return pointer_.store_unless_null(offset); }

  // EINVAL unless so many bytes can follow the offset.
  Result<> check_range(size_t count) const;
  // `access` is kMayRead or kMayWrite. EINVAL for an eventfd, a directory and the like.
  Result<> check_kind(u32 access) const;

  // Reading a seekable file takes nothing from it until advance().
  Result<size_t> read(IoBuffer& to) const {
    to.dont_wait = dont_wait;
    return is_seekable ? file->read_at(to, offset) : file->read(to);
  }
  // A pipe takes the bytes even if another writer has had the room meanwhile.
  Result<size_t> write(IoBuffer& from);
  void advance(size_t count);

  Ref<File> file;
  PipeEnd* pipe = nullptr;
  bool is_seekable = false, has_offset = false, dont_wait = false;
  i64 offset = 0;
  ByteStream::Reservation reserved;  // for writing to a pipe

 private:
  UserInOut<i64> pointer_;
};

// `may_wait` is about the pipes, and only the first bytes are worth waiting for.
Result<size_t> splice_to_pipe(SpliceEnd& source, SpliceEnd& sink, size_t count, bool may_wait);
enum class PipeContents : u8 { kConsume, kKeep };
Result<size_t> splice_from_pipe(PipeEnd& source, SpliceEnd& sink, size_t count, bool may_wait,
                                PipeContents contents);
// Neither is a pipe, and the source is seekable.
Result<size_t> splice_directly(SpliceEnd& source, SpliceEnd& sink, size_t count);
