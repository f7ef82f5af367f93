// An open regular file.
#pragma once

#include "fs/memfs/regular_file.hh"
#include "fs/vfs/seekable_file.hh"

inline constexpr u32 kSealExecute = 0x20;  // F_SEAL_EXEC, which is newer than the headers

class OpenRegularFile final : public SeekableFile, public SlabAllocated<OpenRegularFile> {
 public:
  static constexpr FileType kType = {.format = S_IFREG};
  explicit OpenRegularFile(int flags) : SeekableFile(flags) {}

  RegularFile& contents() const { return static_cast<RegularFile&>(*inode()); }

  const FileType& file_type() const override { return kType; }
  Result<size_t> read(IoBuffer& to) override;
  Result<size_t> write(IoBuffer& from) override;
  Result<size_t> read_at(IoBuffer& to, u64 offset) override;
  Result<size_t> write_at(IoBuffer& from, u64 offset) override;
  // These ignore O_APPEND, for RWF_NOAPPEND and RWF_APPEND.
  Result<size_t> overwrite(IoBuffer& from);
  Result<size_t> overwrite_at(IoBuffer& from, u64 offset);
  Result<size_t> append(IoBuffer& from, bool move_position);
  Result<long> ioctl(u32 request, u64 argument) override;
  Result<long> fcntl(int command, u64 argument) override;
  Result<Ref<PageSource>> pages_to_map(Mapping& mapping) override;

  // As fallocate. It may sleep.
  Result<> allocate(int mode, u64 offset, u64 end);

 private:
  Result<u64> locate(i64 offset, int whence) override;
  Result<size_t> transfer(IoBuffer& buffer, auto step);
  Result<size_t> transfer_in_steps(IoBuffer& buffer, auto step);
  Result<size_t> write_with(IoBuffer& from, auto step);
  void note_read() const {
    if (!(flags() & O_NOATIME)) contents().note_read();
  }
};

// Sets the size on behalf of the calling task, which has permission to write.
Result<> resize_file(Inode& inode, u64 size);
