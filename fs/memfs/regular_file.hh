// A file of bytes.
//
// Reading takes no lock. A call that stays within whole pages does not read the size, and neither
// does a read beyond the last page, so both keep clear of appends and truncation.
// A write locks each page as it copies, and locks the size only if it goes past the end.
//
// Lock order: resize_lock_, then a page's write_lock, then a range of the pages. A page fault
// takes only the last, so the others may be held across a copy to or from user memory.
#pragma once

#include <linux/fcntl.h>

#include "fs/io/io_buffer.hh"
#include "fs/memfs/file_pages.hh"
#include "fs/vfs/inode.hh"

class RegularFile final : public Inode, public SlabAllocated<RegularFile> {
 public:
  static constexpr u64 kMaxSize = FilePages::kMaxPages << kPageShift;

  explicit RegularFile(const InodeAttributes& attributes)
      : Inode(attributes, Class::kRegular), is_shmem_(attributes.file_system->is_shmem) {}
  ~RegularFile() override;

  u64 size() const { return size_.load(acquire); }
  bool ends_by(u64 offset) const { return !look(offset).length; }

  // These move up to `count` bytes, and the buffer says how many they did. They do not sleep.
  Result<> read(IoBuffer& to, u64 offset, size_t count);
  // EFBIG if the first byte is not below `limit`.
  Result<> write(IoBuffer& from, u64 offset, size_t count, u64 limit);
  // Also says where the bytes went.
  Result<> append(IoBuffer& from, u64& offset, size_t count, u64 limit);

  Result<> truncate(u64 size) override;
  Result<> grow_to(u64 size);
  // Gives every hole in the range a page.
  Result<> allocate(Range pages);
  Result<> punch_hole(u64 offset, u64 end);
  // For SEEK_DATA and SEEK_HOLE. ENXIO if there is none.
  Result<u64> find_data(u64 offset);
  Result<u64> find_hole(u64 offset) const;

  // The file's bytes from `offset` to the end of their page: null for a hole, and a length of zero
  // at the end of the file. The page is borrowed.
  struct Extent {
    u8* bytes = nullptr;
    size_t length = 0;
  };
  Extent look(u64 offset) const {
    PageSlot slot = pages_.peek(offset >> kPageShift);
    size_t skip = offset % kPageSize;
    if (slot.whole()) return {slot.page()->data() + skip, kPageSize - skip};
    if (pages_.proves_end(slot)) return {};
    return look_near_end(offset);
  }

  // F_SEAL bits. Only a memfd starts without F_SEAL_SEAL.
  u32 seals() const { return seals_.load(relaxed); }
  Result<> add_seals(u32 added);
  // Before the file is published: makes it a memfd, with a name for /proc to show.
  void make_memfd(HeapArray<char> memfd_name, bool sealable);
  std::string_view memfd_name() const { return {memfd_name_.data(), memfd_name_.size()}; }
  // A file made with O_TMPFILE may be given its first name, though it has no links.
  std::atomic<bool> linkable = false;
  // How deep into the reserves its pages may reach. Set it before the file is published.
  Use use = Use::kFile;

  // A file is either text, which may be run, or data, which may be opened for writing. Each of
  // these makes it so, or fails with ETXTBSY if it is in use as the other.
  Result<> use_as_text();
  Result<> use_as_data() { return is_text_.load(relaxed) ? stop_being_text() : Result<>(); }

  Result<Ref<File>> open(int flags) override;
  Result<Page*> page_for_fault(u64 index, bool will_write) override;
  Page* resident_page(u64 index) override;
  void resident_pages(u64 first, std::span<Page*> pages) override;
  Result<> remove_pages(u64 first, u64 end) override {
    return punch_hole(std::min(first, FilePages::kMaxPages) << kPageShift,
                      std::min(end, FilePages::kMaxPages) << kPageShift);
  }

 private:
  void count_pages(i64 change);
  Extent look_near_end(u64 offset) const;
  Result<size_t> admit_write(u64 offset, size_t count, u64 limit) const;
  Result<> extend(IoBuffer& from, u64 offset, size_t count);
  Result<> write_new_page(IoBuffer& from, u64 offset, size_t count);
  void raise_size(u64 size);
  void prepare_gap(u64 end);
  void zero_within_page(u64 offset, u64 end);
  void drop_pages(Range range, PageSlot left, u64 revoked_end);
  Result<> stop_being_text();
  // In kernel/exec.
  bool is_running() const;
  bool is_open_for_writing() const;
  enum class PastEnd : bool { kRefuse, kAllow };
  Result<Page*> fill_hole(u64 index, PastEnd past_end);

  std::atomic<bool> is_text_ = false;
  const bool is_shmem_;
  std::atomic<u32> seals_ = F_SEAL_SEAL;
  HeapArray<char> memfd_name_;

  alignas(kCacheLine) SpinLock resize_lock_;
  std::atomic<bool> overhangs_ = false;  // there may be pages past the end
  std::atomic<u64> size_ = 0;

  FilePages pages_;
};
