// The user half of a hardware page table.
//
// One core at a time adds entries. Any core may remove them, if it holds the lock on their range.
#pragma once

#include "kernel/arch/core.hh"
#include "kernel/lib/result.hh"
#include "kernel/mem/page.hh"
#include "vm/radix_array.hh"

class PageTable : Pinned {
 public:
  ~PageTable() { destroy(); }
  // No core may have the table loaded.
  void destroy();

  void load();
  static void load_none();
  // The core that has the table loaded, if any.
  std::optional<unsigned> loaded_on() const;

  // The entry for a page, with tables made on the way. The next entries, up to the end of the
  // aligned block of 512 pages, follow it; `pages` says how many the caller will set.
  using Entry = std::atomic<u64>;
  Result<Entry*> entries_for(u64 page, unsigned pages, Use use);
  static u64 entry(const Page& page, bool writable, bool executable);

  // Each returns whether it took a right away, in which case TLBs need flushing. Tables that the
  // range covers are unlinked, and put on `emptied` to be freed after that.
  bool clear(Range range, PageList& emptied);
  bool write_protect(Range range);

 private:
  static constexpr unsigned kNowhere = ~0U;

  std::atomic<Entry*> root_ = nullptr;
  std::atomic<unsigned> loaded_on_ = kNowhere;
};
