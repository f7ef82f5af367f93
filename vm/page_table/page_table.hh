// The user half of a hardware page table.
//
// One core at a time adds entries. Any core may remove them, if it holds the lock on their range.
// Each table records which of its cache lines have been written, so that copying or destroying a
// sparse one is cheap.
//
// Fork takes the right to write from whole leaf tables, in the entries that point to them. Only a
// later write to such a table takes it from each private page, and gives it back to the table. A
// table through which shared pages are written keeps the right, so that they take no fault.
//
// One entry may stand for a whole leaf table's pages. It is never split: a change to some of them
// disables it, and faults bring the others back. It stays in place, so that each later change in
// its range knows that a TLB may still hold it.
#pragma once

#include "kernel/arch/cpu/tlb.hh"
#include "kernel/arch/mmu/paging.hh"
#include "kernel/lib/result.hh"
#include "kernel/mem/page.hh"
#include "vm/page_table/rights.hh"
#include "vm/radix/range.hh"

// Programs read it in place of memory that they have not written.
extern Page* const zero_page;

class PageTable : Pinned {
 public:
  class Entry {
   public:
    using Rights = PageRights;
    bool present() const { return bits_.load(relaxed) != 0; }
    void expect_shared_writes() { Page::containing(this)->has_shared_writes = true; }
    // The entry is absent or has this page already. It never loses a right, so needs no flush.
    void grant(const Page& page, Rights rights) {
      u64 kept = bits_.load(relaxed) & (paging::kWritable | kCounted);
      bits_.store(bits_for(page, rights) | kept, release);
    }
    // For private pages that lie `stride` frames apart, with all the rights that they can have.
    static void grant_all(std::span<Entry, kChunkPages> entries, const Page& first, u64 stride,
                          Rights rights) {
      u64 bits = bits_for(first, rights);
#pragma GCC unroll 16
      for (Entry& entry : entries)
        entry.bits_.store(std::exchange(bits, bits + stride * kPageSize), release);
    }

    // Gives each absent entry, from this one on, the page that page_of(index) returns, unless that
    // is null. Returns how many got one.
    size_t grant_absent(size_t count, Rights rights, auto page_of) {
      const u64 flags = flags_for(rights);
      size_t granted = 0;
      for (size_t index = 0; index < count; index++) {
        const Page* page = page_of(index);
        if (!page || this[index].present()) continue;
        this[index].bits_.store(page->physical() | flags, release);
        granted++;
      }
      return granted;
    }

    // These are for an entry one level up.
    bool is_table() const {
      u64 bits = bits_.load(relaxed);
      return bits && !(bits & kWhole);
    }
    void grant_large(const Page& first, Rights rights) {
      bits_.store(bits_for(first, rights) | paging::kLarge | kWhole, release);
    }
    void grant_zeros(Rights rights);

   private:
    friend class Table;
    friend class PageTable;
    // The hardware ignores these.
    static constexpr u64 kPrivate = 1 << 9;
    static constexpr u64 kWhole = 1 << 10;      // above level 0, it points to no table of ours
    static constexpr u64 kSuspended = 1 << 11;  // only the mapping's protection forbids writing
    static constexpr u64 kCounted = u64{1} << 52;

    static u64 bits_for(const Page& page, Rights rights) {
      return page.physical() | flags_for(rights);
    }
    static u64 flags_for(Rights rights) {
      using namespace paging;
      return kPresent | kUser | kAccessed | kDirty | (rights.write ? kWritable : 0) |
             (rights.execute ? 0 : kNoExecute) | (rights.shared ? 0 : kPrivate) |
             (rights.counted ? kCounted : 0);
    }

    std::atomic<u64> bits_;
  };

  // No other core may have the table loaded. Returns how many pages that frees. If there is a
  // `pause`, it is called between them.
  using Pause = void (*)();
  size_t destroy(Pause pause = nullptr);

  bool exists() const { return current_root(); }
  // For a table that is about to be used: loading it without a root would cost a second flush.
  Result<> add_root(i64& tables);
  void load(tlb::Space space);
  static void load_none();
  bool loaded_here() const { return presence_.is_loaded_here(); }
  // Call it after taking something away. Returns the core that has yet to flush that, if any.
  std::optional<unsigned> note_removal() { return presence_.note_removal(); }

  // The entries for a range within one aligned block of 512 pages. Adds to `tables` the number
  // that it makes on the way.
  Result<Entry*> entries_for(Range range, bool to_write, Use use, i64& tables);
  // The same for the entry that stands for the whole block.
  Result<Entry*> entry_for_block(u64 page, Use use, i64& tables);
  // Copies the entries of `parent`, whose private pages become read-only in both, for each block
  // of 512 pages that overlaps the range. This table has none there yet. Even after a failure, the
  // parent's TLB needs flushing.
  Result<> fork_from(PageTable& parent, Range range, i64& tables);

  // Where a step of work on the range should end, if it is to visit so many tables. That is the
  // range's end, or else the end of a table that lies wholly within the range.
  u64 end_of_step(Range range, i64 tables);

  // Each returns the pages from which it took anything, for TLBs to flush. Tables that they
  // unlink go on `unlinked`, for free_tables() after that.
  tlb::Pages write_protect(Range range);
  tlb::Pages suspend_writing(Range range);
  // This one also takes the counted entries that it removes from `file_pages`.
  tlb::Pages clear(Range range, PageList& unlinked, i64& file_pages);
  // After clear(), it spares later changes a look at the range. Nobody else may be adding
  // entries, or removing them.
  void note_cleared(Range range);
  u64 count_file_pages(Range range);
  // The same, which it adds up by NUMA node.
  void count_file_pages(Range range, std::span<u64> by_node);
  // Gives back what suspend_writing() took, unless there has been a fork since.
  void resume_writing(Range range);
  // Unlinks the empty tables within the range.
  tlb::Pages prune(Range range, PageList& unlinked);
  // Returns how many pages that frees.
  static size_t free_tables(PageList& unlinked);

 private:
  // Acquire: pairs with make_root().
  class Table* current_root() const { return root_.load(acquire); }
  Result<Table*> root_table(Use use, i64& tables);
  Result<Table*> make_root(Use use);
  tlb::Pages change(Range range, auto how, PageList* unlinked = nullptr);

  std::atomic<class Table*> root_ = nullptr;
  tlb::Presence presence_;
};
