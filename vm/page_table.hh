// The user half of a hardware page table.
//
// One core at a time adds entries. Any core may remove them, if it holds the lock on their range.
// Each table records which of its cache lines have been written, so that copying or destroying a
// sparse one is cheap.
//
// Fork takes the right to write from whole leaf tables, in the entries that point to them. Only a
// later write to such a table takes it from each private page, and gives it back to the table.
#pragma once

#include "kernel/arch/core.hh"
#include "kernel/arch/paging.hh"
#include "kernel/lib/result.hh"
#include "kernel/mem/page.hh"
#include "vm/radix_array.hh"

class PageTable : Pinned {
 public:
  class Entry {
   public:
    struct Rights {
      bool write, execute;
      bool shared;  // writing stays allowed after a fork
    };
    bool present() const { return bits_.load(relaxed) != 0; }
    // The entry is absent or has this page already. It never loses a right, so needs no flush.
    void grant(const Page& page, Rights rights) {
      bits_.store(bits_for(page, rights) | (bits_.load(relaxed) & paging::kWritable), release);
    }
    // For private pages that lie `stride` frames apart, with all the rights that they can have.
    static void grant_all(std::span<Entry, kChunkPages> entries, const Page& first, u64 stride,
                          Rights rights) {
      u64 bits = bits_for(first, rights);
#pragma GCC unroll 16
      for (Entry& entry : entries)
        entry.bits_.store(std::exchange(bits, bits + stride * kPageSize), release);
    }

   private:
    friend class Table;
    static constexpr u64 kPrivate = 1 << 9;  // the hardware ignores it

    static u64 bits_for(const Page& page, Rights rights) {
      using namespace paging;
      return page.physical() | kPresent | kUser | kAccessed | kDirty |
             (rights.write ? kWritable : 0) | (rights.execute ? 0 : kNoExecute) |
             (rights.shared ? 0 : kPrivate);
    }

    std::atomic<u64> bits_;
  };

  // No other core may have the table loaded. Returns how many pages that frees.
  size_t destroy();

  void load();
  static void load_none();
  bool loaded_here() const { return loaded_on_.load(relaxed) == this_core(); }
  // The core whose TLB may hold what was just removed, if any.
  std::optional<unsigned> loaded_on() const;

  // The entries for a range within one aligned block of 512 pages. Adds to `tables` the number
  // that it makes on the way.
  Result<Entry*> entries_for(Range range, bool to_write, Use use, i64& tables);
  // Fills an empty table with the entries of `parent`, whose private pages become read-only in
  // both. Even after a failure, the parent's TLB needs flushing.
  Result<> fork_from(PageTable& parent, i64& tables);

  // Each returns whether it took anything away, in which case TLBs need flushing. Tables that they
  // unlink go on `unlinked`, for free_tables() after that.
  bool write_protect(Range range);
  bool clear(Range range, PageList& unlinked);
  // Unlinks the empty tables within the range.
  bool prune(Range range, PageList& unlinked);
  // Returns how many pages that frees.
  static size_t free_tables(PageList& unlinked);

 private:
  static constexpr unsigned kNowhere = ~0U;

  Result<class Table*> make_root(Use use);
  void leave();

  std::atomic<class Table*> root_ = nullptr;
  std::atomic<unsigned> loaded_on_ = kNowhere;
};
