// An open file whose pages are a cache.
#pragma once

#include "fs/cache/cached_file.hh"
#include "fs/vfs/seekable_file.hh"

class OpenCachedFile : public SeekableFile, public SlabAllocated<OpenCachedFile> {
 public:
  static constexpr FileType kType = {.format = S_IFREG};

  explicit OpenCachedFile(int flags) : SeekableFile(flags) {}

  const FileType& file_type() const final { return kType; }
  Result<size_t> read(IoBuffer& to) final;
  Result<size_t> read_at(IoBuffer& to, u64 offset) final;
  Result<size_t> write(IoBuffer& from) final {
    return write_appending(from, std::nullopt, flags() & O_APPEND);
  }
  Result<size_t> write_at(IoBuffer& from, u64 offset) final {
    return write_appending(from, offset, flags() & O_APPEND);  // as on Linux
  }
  Result<size_t> write_appending(IoBuffer& from, std::optional<u64> offset, bool appends) final;
  Result<u64> seek(i64 offset, int whence) final;
  Result<> allocate(int mode, u64 offset, u64 end) final;

  Result<long> ioctl(u32 request, u64 argument) override;
  Result<Ref<PageSource>> pages_to_map(Mapping& mapping) override;

 private:
  CachedFile& contents() const { return static_cast<CachedFile&>(*inode()); }

  Result<u64> locate(i64 offset, int whence) override;
  Result<size_t> transfer(IoBuffer& buffer, auto step);
  Result<> overwrite_at_position(IoBuffer& from, u64 limit);
  Result<> write_at_position(IoBuffer& from, CachedFile::Place place, u64 limit);

  Mutex writing_at_position_;
};
