// The user half of a hardware page table.
//
// One core at a time adds entries. Any core may remove them, if it holds the lock on their range.
// Each table records which of its cache lines have been written, so that copying or destroying a
// sparse one is cheap.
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
      using namespace paging;
      u64 bits = page.physical() | kPresent | kUser | kAccessed | kDirty;
      if (rights.write) bits |= kWritable;
      if (!rights.execute) bits |= kNoExecute;
      if (!rights.shared) bits |= kCopyOnFork;
      bits_.store(bits | (bits_.load(relaxed) & kWritable), release);
    }

   private:
    friend class Table;
    // The hardware ignores these bits.
    static constexpr u64 kCopyOnFork = 1 << 9, kIsTable = 1 << 10;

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
  Result<Entry*> entries_for(Range range, Use use, i64& tables);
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
