// The journal. A transaction is its blocks, a flush, and a durable write of a commit block.
//
// The log starts again from its beginning after each checkpoint. It never holds a revocation: a
// freed block that it has a copy of is not used again before the next checkpoint.
#pragma once

#include "fs/ext4/disk/buffers.hh"
#include "fs/ext4/disk/extent_map.hh"
#include "fs/ext4/disk/journal_format.hh"

namespace ext4 {

class Journal : Pinned {
 public:
  explicit Journal(const Layout& layout) : layout_(layout) {}

  // `blocks` is filled first.
  Result<> read_superblock();
  // Writes every whole transaction to its home, and closes the journal.
  Result<> replay();

  // All that it holds has reached home. These make it empty, and open for more or closed.
  Result<> restart();
  Result<> close();
  Result<> commit(const Buffers::Transaction& transaction);

  // In blocks of transactions, and so without those that describe them.
  u64 capacity() const { return payload_of(super_.blocks - super_.first_of_log); }
  u64 room() const { return payload_of(super_.blocks - head_); }

  ExtentMap blocks;
  // In a checked kernel, the mount option that proves the crash tester.
  bool plants_missing_flush = false;

 private:
  class Replay;

  u64 payload_of(u64 length) const;
  size_t tags_per_descriptor() const;
  u64 offset_of(u32 block) const { return layout_.offset_of(blocks.find(block).first); }
  std::span<u8> scratch() const { return {scratch_.data(), layout_.block_size}; }
  template <class T>
  T& in_scratch(size_t offset = 0) const {
    return *reinterpret_cast<T*>(scratch_.data() + offset);
  }
  jbd2::Be32& tail() const { return in_scratch<jbd2::Be32>(layout_.block_size - sizeof(u32)); }
  u32 checksum_of_copy(const u8* bytes, u32 sequence) const;
  void begin_block(jbd2::Kind kind);
  Result<Buffer*> write_described(block::Batch& batch, Buffer* first);
  Result<> write_superblock(u32 start);

  const Layout& layout_;
  jbd2::Superblock super_{};
  HeapArray<u8> scratch_;  // a page
  u32 seed_ = 0, head_ = 0, sequence_ = 0;
};

}  // namespace ext4
