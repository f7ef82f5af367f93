// A file of the memory file system.
//
// Reading takes no lock. A call that stays within whole pages does not read the size, and neither
// does a read beyond the last page, so both keep clear of appends and truncation.
// A write locks each page as it copies, and locks the size only if it goes past the end.
//
// If cores keep taking turns to write past the end, the file gets a Frontier, and they no longer
// lock the size. Whoever needs the size takes that away again.
//
// Pages are removed in steps, with safe points, under a mutex. Meanwhile nothing may grow the file.
//
// The pages can also be a cache of some slower store. A class derived for that is asked to load
// each range before it is used, and may answer "would block".
//
// Lock order: removal_mutex_, resize_lock_, a lane of the frontier, a page's write_lock, a range of
// the pages. A page fault takes only the last, so the others may be held across a copy to or from
// user memory.
#pragma once

#include <linux/fcntl.h>

#include "fs/memfs/file_pages.hh"
#include "fs/memfs/frontier.hh"
#include "fs/memfs/shared_policy.hh"
#include "fs/vfs/file.hh"
#include "fs/vfs/regular_file.hh"
#include "kernel/sched/mutex.hh"

inline constexpr u32 kSealExecute = 0x20;  // F_SEAL_EXEC, which is newer than the headers

class MemfsFile : public RegularFile, public SlabAllocated<MemfsFile> {
 public:
  static constexpr u64 kMaxSize = FilePages::kMaxPages << kPageShift;

  enum class Backing : bool { kNone, kSlowerStore };
  explicit MemfsFile(const InodeAttributes& attributes, Backing backing = Backing::kNone)
      : RegularFile(attributes), backing_(backing) {}
  ~MemfsFile() override;

  // It may take the resize lock, so a page fault uses has_index().
  u64 size() const final {
    if (frontier_.load(acquire)) [[unlikely]]  // pairs with close_frontier()
      lock_and_close_frontier();
    return known_size();
  }
  bool ends_by(u64 offset) const { return !look(offset).length; }

  // These move up to `count` bytes, and the buffer says how many they did. They do not sleep.
  Result<> read(IoBuffer& to, u64 offset, size_t count) final;
  size_t lend(u64 offset, size_t count, std::span<iovec> pieces) final;
  // EFBIG if the first byte is not below `limit`. EBUSY if the file would have to grow while pages
  // are being removed: call await_removal(), and try again.
  Result<> write(IoBuffer& from, u64 offset, size_t count, u64 limit);
  // Also says where the bytes went.
  Result<> append(IoBuffer& from, u64& offset, size_t count, u64 limit);

  // These may sleep, so the caller has a reference.
  void await_removal() { Holding finished(removal_mutex_); }
  Result<> truncate(u64 size) final;
  Result<> grow_to(u64 size);
  Result<> punch_hole(u64 offset, u64 end);
  // For SEEK_DATA and SEEK_HOLE. ENXIO if there is none.
  enum class Sought : bool { kHole, kData };
  Result<u64> find(Sought sought, u64 offset);
  u64 count_holes(Range pages);

  // Gives every hole in the range a page.
  Result<> allocate(Range pages);

  // F_SEAL bits. Only a memfd starts without F_SEAL_SEAL.
  u32 seals() const { return seals_.load(relaxed); }
  void allow_seals() { seals_.store(0, relaxed); }
  // It may sleep.
  Result<> add_seals(u32 added);
  Result<> check_new_permissions(u32 permissions) const final;

  // How deep into the reserves its pages may reach. Set it before the file is published.
  Use use = Use::kFile;

  Result<Ref<File>> open(int flags) override;
  Result<Page*> page_for_fault(u64 index, bool will_write) final;
  bool ends_before(u64 index) final;
  Page* resident_page(u64 index) final;
  bool notes_writes() const final { return use != Use::kProgram; }
  void resident_pages(u64 first, std::span<Page*> pages) final;
  Result<> remove_pages(u64 first, u64 end) final {
    return punch_hole(std::min(first, FilePages::kMaxPages) << kPageShift,
                      std::min(end, FilePages::kMaxPages) << kPageShift);
  }
  Result<> set_policy(Range indices, MemoryPolicy policy) final;
  MemoryPolicy policy_at(u64 index) const final {
    SharedPolicy* policies = shared_policy_.load(acquire);  // pairs with set_policy()
    return policies ? policies->at(index) : MemoryPolicy();
  }

 protected:
  // For a file with a backing. Neither may sleep, or take a lock that is held across a page fault.
  virtual bool is_loaded(Range /*pages*/) { return true; }
  virtual Error start_loading(Range /*pages*/) { return Error(EIO); }

 private:
  class Removal;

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
  Extent look_near_end(u64 offset) const;

  // The first part of a long transfer goes by runs of pages. These return how many bytes that was.
  static constexpr size_t kShortestRun = 4 * kPageSize;
  size_t for_whole_pages(u64 offset, size_t count, auto use_page);
  size_t read_whole_pages(IoBuffer& to, u64 offset, size_t count);
  size_t write_whole_pages(IoBuffer& from, u64 offset, size_t count);

  // The size, or less if there is a frontier.
  // Acquire: pairs with raise(), so that the bytes below the size are there.
  u64 known_size() const { return size_.load(acquire); }
  bool has_index(u64 index) const {
    Frontier* frontier = frontier_.load(acquire);  // pairs with close_frontier()
    return index < pages_for(known_size()) ||
           (frontier && index < FilePages::kMaxPages && frontier->has_passed(index << kPageShift));
  }
  // These two need the resize lock.
  void note_scattered_write();
  void close_frontier() const;
  void lock_and_close_frontier() const;

  bool is_missing(Range pages) { return backing_ != Backing::kNone && !is_loaded(pages); }
  Result<> require(u64 offset, size_t count) {
    if (backing_ != Backing::kNone) [[unlikely]]
      return require_from_backing(offset, count);
    return {};
  }
  Result<> require_from_backing(u64 offset, size_t count);

  Contents describe_contents(bool wants_size) const final { return {wants_size ? size() : 0}; }
  Result<size_t> admit_write(u64 offset, size_t count, u64 limit);
  Result<> extend(IoBuffer& from, u64 offset, size_t count);
  std::optional<Result<>> extend_frontier(IoBuffer& from, u64 offset, size_t count);
  Result<> write_raising(std::atomic<u64>& end, IoBuffer& from, u64 offset, size_t count);
  Result<> write_new_page(std::atomic<u64>& end, IoBuffer& from, u64 offset, size_t count);
  Result<Page*> allocate_at(u64 index, bool zeroed) const;
  Result<> count_new_page();
  static void raise(std::atomic<u64>& end, u64 value) {
    if (value > end.load(relaxed)) end.store(value, release);
  }
  void prepare_gap(u64 end);
  void zero_within_page(u64 offset, u64 end);
  void drop_pages(Range range, PageSlot left);
  enum class PastEnd : bool { kRefuse, kAllow };
  Result<Page*> fill_hole(u64 index, PastEnd past_end);
  Result<> fill_holes(Range pages);

  const Backing backing_;
  std::atomic<u32> seals_ = F_SEAL_SEAL;
  mutable std::atomic<Frontier*> frontier_ = nullptr;  // changed under the resize lock
  std::atomic<SharedPolicy*> shared_policy_ = nullptr;

  alignas(kCacheLine) mutable SpinLock resize_lock_;
  std::atomic<bool> overhangs_ = false;    // there may be pages past the end
  std::atomic<bool> is_removing_ = false;  // set under the resize lock
  u8 last_extender_ = 0, handoffs_ = 0;    // among writes that leave or fill gaps; under the lock
  mutable std::atomic<u64> size_ = 0;
  Range preallocated_;  // under the resize lock: indices that are known to have pages
  Mutex removal_mutex_;
  FilePages pages_;
};
