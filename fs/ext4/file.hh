// A regular file on a disk. Each dirty page has blocks reserved, which are placed when it is
// written back. They join the file only once their data is on the disk, so no crash shows stale
// bytes.
#pragma once

#include "fs/cache/cached_file.hh"
#include "fs/ext4/node.hh"

namespace ext4 {

class StoredFile final : public WithNode<CachedFile>, public SlabAllocated<StoredFile> {
 public:
  StoredFile(Node& node, const InodeAttributes& attributes);

  Result<> truncate(u64 size) override;
  Result<> allocate(int mode, u64 offset, u64 end) override;
  Result<> remove_pages(u64 first, u64 end) override;

  // It is about to take another file's name. A crash must then leave the old bytes or the new, so
  // this would block, once, until it has been written back.
  Result<> prepare_to_replace();
  // It was made with O_TMPFILE, and its dirty pages are now worth storing.
  void note_first_name() { keep_tended(); }

 private:
  class Writer;

  Result<size_t> read_store(u64 offset, Pieces pieces) override;
  Result<> write_pages(Runs runs) override;
  Result<> resize_store(u64 size) override;
  Result<> flush_store(Sync what) override;
  Result<u64> find_in_store(u64 offset, bool is_data) override;
  bool is_worth_storing() override;
  Result<> admit_dirty_page(u64 index) override;
  void note_clean_pages(u64 count) override;
  Contents describe_contents(bool) const override;
  void expire() override;

  const Layout& layout() const { return node.volume.layout; }
  u64 largest_size() const { return layout().offset_of(ExtentMap::kLogicalEnd); }
  i64 blocks_per_page() const { return kPageSize >> layout().block_shift; }
  Extent extent_at(u64 block, u64 end) const;
  Result<> await_room_for(u64 index, Space::Claim claim);

  // These need the mutex.
  Result<> change(auto edit);
  Result<> prepare_to_write(Range pages, Range earlier);
  Result<> zero_on_disk(u64 offset, u64 end);
  Result<> zero_past_end();
  Result<> remove_blocks(u64 first, u64 end, auto note_progress);
  Result<> preallocate(u64 offset, u64 end);
  Result<> punch_hole(u64 offset, u64 end);

  std::atomic<u32> placed_pages_;
  std::atomic<bool> is_ready_to_replace_ = false;
  Guarded<Range> pages_with_blocks_;  // some that can be overwritten on a full disk
};

}  // namespace ext4
