// A file whose pages are a cache of a slower store, such as a server or a disk.
//
// Reading takes no lock and writes nothing. A page that is missing is loaded by an errand, with
// some that follow it. A page is *dirty*, by a place in a list, from its
// first change until it is written back: by fsync and its kin, by the flusher, or when memory is
// wanted. Write-back first takes a page out of every page table, so that the next store to it
// faults and marks it again.
//
// A page that is inside the file but not in memory is a *hole* of the index, and one that lies
// wholly inside is marked as *whole*. So only a call near the end reads the size.
//
// Whatever adds or removes pages, changes the size or uses the store holds the file's mutex. Only
// a write to pages that are already there, and a fault, do without.
//
// Lock order: the mutex, a page's write_lock, a range of the pages. Nobody waits for one file's
// mutex while holding another's.
//
//   cached_file.cc   reading, faults, and dropping pages
//   writing.cc       writes and truncation
//   write_back.cc    dirty pages, and the flusher's rounds
#pragma once

#include "fs/cache/roster.hh"
#include "fs/memfs/file_pages.hh"
#include "fs/vfs/file.hh"
#include "fs/vfs/regular_file.hh"

// Bytes that follow each other in a file. Each piece lies within one page of memory.
using Pieces = std::span<const std::span<u8>>;

class CachedFile : public RegularFile {
 public:
  static constexpr u64 kMaxSize = FilePages::kMaxPages << kPageShift;
  static constexpr size_t kRunPages = 64;  // the most pieces that the store is given at once

  u64 size() const final { return size_.load(acquire); }  // pairs with set_size()
  bool ends_by(u64 offset) const {
    return offset >= end_seen_from(pages_.peek(offset >> kPageShift));
  }
  // A read has begun at the end. If the store may have grown, this may answer "would block".
  virtual Result<> confirm_end() { return {}; }
  Result<> read(IoBuffer& to, u64 offset, size_t count) override;
  size_t lend(u64 offset, size_t count, std::span<iovec> pieces) final;

  // Writes some of the bytes, none of them at or past `limit`, and the buffer says how many. It
  // writes none unless they go into pages that are in memory, and inside the file.
  Result<> overwrite(IoBuffer& from, u64 offset, u64 limit);
  // The same for any bytes. With Place::kEnd it also says where they went. This and those below may
  // sleep.
  enum class Place : bool { kOffset, kEnd };
  Result<> write(IoBuffer& from, u64& offset, Place place, u64 limit);
  Result<> truncate(u64 size) override;
  // It also reports, once, a write-back that failed when nobody was waiting for it.
  Result<> sync(Sync what) final;
  // For SEEK_DATA and SEEK_HOLE.
  Result<u64> find(u64 offset, bool is_data);
  // For O_DIRECT: the store gets the dirty pages, but need not make them last.
  Result<> push();
  // As fallocate.
  virtual Result<> allocate(int /*mode*/, u64 /*offset*/, u64 /*end*/) { return Error(EOPNOTSUPP); }

  Result<Ref<File>> open(int flags) override;
  Result<Page*> page_for_fault(u64 index, bool will_write) final;
  bool ends_before(u64 index) final {
    return index >= FilePages::kMaxPages || ends_by(index << kPageShift);
  }
  Page* resident_page(u64 index) final {
    return ends_before(index) ? nullptr : pages_.peek(index).page();
  }

  // For the files of one superblock, or of all if it is null. It returns the first error.
  static Result<> write_back_all(const Superblock* superblock);
  // These are the flusher's. The last is a number that moves while the others get anywhere.
  static bool any_needs_tending();
  static void tend_all();
  static void evict_all();
  static u64 progress();

 protected:
  // Whether write() leaves dirty pages, or returns only when the store has the bytes.
  enum class Writing : bool { kBack, kThrough };
  CachedFile(const InodeAttributes& attributes, u64 size, Writing writing)
      : RegularFile(attributes), writing_(writing), size_(size), stored_size_(size) {
    pages_.add_holes({0, std::min(pages_for(size), FilePages::kMaxPages)});
  }
  ~CachedFile() override;

  // The store. These may sleep, and all but the last are called with the mutex held.

  // Returns how many bytes there were. The rest read as zeros.
  virtual Result<size_t> read_store(u64 offset, Pieces pieces) = 0;
  // Returns how many it took, which is some. The store grows if it must. Offsets are multiples of
  // the page size unless the file writes through.
  virtual Result<size_t> write_store(u64 /*offset*/, Pieces, Place) { return Error(EIO); }
  // Stores these runs, each as far as its file's size. Some may be of other files of the
  // superblock, whose mutexes are held too. One file's are together and in order, and do not
  // overlap. A store that does not override this gets them one by one, through write_store().
  struct DirtyRun {
    CachedFile* file;
    Range pages;
  };
  using Runs = std::span<const DirtyRun>;
  static constexpr size_t kRunsAtOnce = 32;
  virtual Result<> write_pages(Runs runs);
  virtual Result<> resize_store(u64 size) = 0;
  // As SEEK_DATA or SEEK_HOLE, at an offset inside the file. By default, all of it is data.
  virtual Result<u64> find_in_store(u64 offset, bool is_data) { return is_data ? offset : size(); }
  // False if its dirty pages need go out only for an fsync, or to make room, as when it has no
  // name.
  virtual bool is_worth_storing() { return true; }
  // The flusher has found the file clean. False has it come again in its next round.
  virtual bool rest() { return true; }
  // What has been written must survive a crash.
  virtual Result<> flush_store(Sync what) = 0;

  // None of these may sleep.

  // A page is about to become dirty, unless this refuses. Its range is locked.
  virtual Result<> admit_dirty_page(u64 /*index*/) { return {}; }
  // So many dirty pages have been written back, or dropped.
  virtual void note_clean_pages(u64 /*count*/) {}

  // Keeps the file alive, and has the flusher tend it until rest() agrees.
  void keep_tended();
  u64 dirty_pages() const { return dirty_pages_.load(); }
  bool has_dirty_pages() const { return dirty_pages() > 0; }

  // These need the mutex.
  u64 stored_size() const { return stored_size_; }
  u8* bytes_at(u64 offset) const {
    return pages_.peek(offset >> kPageShift).page()->data() + offset % kPageSize;
  }
  Result<> write_back();
  Result<> resize(u64 size);
  // The same, but it keeps an error for the next sync().
  void write_back_unasked();
  // The store has changed by itself, and has this size now. Only dirty pages stay.
  void forget_contents(u64 size);
  // The store has only zeros in this range now.
  void note_hole(u64 offset, u64 end);

  Contents describe_contents(bool) const override { return {size()}; }

  const Writing writing_;
  alignas(kCacheLine) Mutex mutex_;

 private:
  class Run;
  class Convoy;

  // The size, or a number that does as well for the offsets of this slot's page.
  u64 end_seen_from(PageSlot slot) const {
    return slot.whole() ? kMaxSize : pages_.proves_end(slot) ? 0 : size();
  }
  Error start_loading(u64 index, u64 count);
  Result<> load(u64 index, u64 count);
  Result<> add_page(u64 index, Page& page);
  enum class Dropping : u8 { kClean, kAll, kWithCopies };
  void drop_pages(Range range, Dropping which);
  void zero_within_page(u64 offset, u64 end);
  void prepare_gap(u64 end);
  void set_size(u64 size);

  Result<> write_through(IoBuffer& from, u64& offset, Place place, u64 limit);
  Result<size_t> admit_write(IoBuffer& from, u64& offset, Place place, u64 limit) const;
  Result<> write_in_place(IoBuffer& from, u64 offset, size_t count);
  Result<> write_absent_page(IoBuffer& from, u64 offset, size_t count);
  void note_written_to(u64 end);

  // Its slot does not say so, since readers use that. It changes with the page's index locked.
  static constexpr u64 kClean = UINT64_MAX;
  static bool is_dirty(Page* page) {
    return page && std::atomic_ref(page->dirty_index).load(relaxed) != kClean;
  }
  // Null if the page has gone.
  Result<Page*> make_dirty(u64 index);
  void list_as_dirty(Page& page, u64 index);
  void list_as_clean(Page& page);
  Range oldest_dirty_run();
  u64 mark(Range pages, bool dirty);
  void make_clean(Range pages);
  Result<> store_run(Range pages);
  static Result<> write_back_runs(Runs runs);
  static void send_convoys(const Superblock* superblock);
  bool lies_on(const Superblock* which) const { return !which || &superblock() == which; }
  void tend();
  void note_cached();
  void leave_rosters();

  u64 cached_pages_ = 0;              // under the mutex
  std::atomic<u64> dirty_pages_ = 0;  // with those that are being written back
  Guarded<PageList> dirty_list_;      // oldest first; a page joins and leaves with its index locked
  int unreported_error_ = 0;          // under the mutex
  bool may_have_stray_copies_ =
      false;  // likewise: programs' private copies of pages that have gone
  std::atomic<bool> is_tended_ = false;
  RosterPlace<CachedFile> among_cached_{*this}, among_tended_{*this};

  alignas(kCacheLine) std::atomic<u64> size_;
  u64 stored_size_;  // under the mutex; it is less while dirty pages lie past it
  FilePages pages_;
};
