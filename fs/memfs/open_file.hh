// An open file of the memory file system.
#pragma once

#include "fs/memfs/file.hh"
#include "fs/vfs/seekable_file.hh"

class OpenMemfsFile final : public SeekableFile, public SlabAllocated<OpenMemfsFile> {
 public:
  static constexpr FileType kType = {.format = S_IFREG};

  explicit OpenMemfsFile(int flags) : SeekableFile(flags) {}

  const FileType& file_type() const override { return kType; }
  Result<size_t> read(IoBuffer& to) override;
  Result<size_t> write(IoBuffer& from) override;
  Result<size_t> read_at(IoBuffer& to, u64 offset) override;
  Result<size_t> write_at(IoBuffer& from, u64 offset) override;
  Result<size_t> write_appending(IoBuffer& from, std::optional<u64> offset, bool appends) override;
  Result<u64> seek(i64 offset, int whence) override;
  Result<> allocate(int mode, u64 offset, u64 end) override;

  Result<long> ioctl(u32 request, u64 argument) override;
  Result<long> fcntl(int command, u64 argument) override;
  Result<Ref<PageSource>> pages_to_map(Mapping& mapping) override;

 private:
  MemfsFile& contents() const { return static_cast<MemfsFile&>(*inode()); }

  Result<u64> locate(i64 offset, int whence) override;
  Result<size_t> overwrite(IoBuffer& from);
  Result<size_t> overwrite_at(IoBuffer& from, u64 offset);
  Result<size_t> append(IoBuffer& from, bool move_position);
  Result<size_t> write_with(IoBuffer& from, auto step);
  Result<size_t> transfer(IoBuffer& buffer, auto step);
  Result<size_t> transfer_in_steps(IoBuffer& buffer, auto step, int error);
};
