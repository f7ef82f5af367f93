// An open directory. Its position is that of the next entry to list.
#pragma once

#include "fs/vfs/directory.hh"
#include "fs/vfs/seekable_file.hh"

class OpenDirectory final : public SeekableFile, public SlabAllocated<OpenDirectory> {
 public:
  static constexpr FileType kType = {.format = S_IFDIR};
  explicit OpenDirectory(int flags) : SeekableFile(flags) {}

  // The records of getdents64, and of its forerunner.
  enum class Format : u8 { kCurrent, kOld };
  Result<size_t> read_entries(IoBuffer& to, Format format);

  const FileType& file_type() const override { return kType; }
  Result<size_t> read(IoBuffer&) override { return Error(EISDIR); }
  Result<size_t> read_at(IoBuffer&, u64) override { return Error(EISDIR); }
};
