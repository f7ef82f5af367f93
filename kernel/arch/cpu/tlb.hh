// What this core's TLB holds.
//
// With PCID, each core gives tags to the last few dozen address spaces that it has run, and a
// switch among them flushes nothing. A page table's entries are good in at most one TLB: that of
// the core on which it is loaded, or on which it *rests* since it was last loaded. Whoever takes
// entries from a resting table only notes that it rests nowhere, so that its next load flushes. No
// instruction ever has to reach another tag than the current one, and INVPCID is not needed.
//
// The kernel's own pages are global. Pages are given by number.
#pragma once

#include "kernel/arch/cpu/core.hh"

namespace tlb {

// Identifies an address space, which has at most one page table on each core.
using Space = const void*;

// A span of pages whose entries have changed. It is false if there are none.
struct Pages {
  static constexpr u64 kLarge = 512;
  u64 first = ~u64{0}, end = 0;
  u64 step = kLarge;  // one, unless they are all parts of large pages

  static Pages between(u64 first, u64 end) { return {first, end, 1}; }
  explicit operator bool() const { return end != 0; }
  void add(Pages more) {
    *this = {std::min(first, more.first), std::max(end, more.end), std::min(step, more.step)};
  }
};

// Where one page table is in use.
class Presence {
 public:
  // Makes the processor use the table. The caller then lets the previous one leave().
  void enter(u64 root, Space space);
  // The same for a table that has no root yet, and so is given the kernel's.
  void enter_empty(u64 root, Space space);
  void leave();
  // The table is no longer loaded, and no TLB's entries for it are good.
  void reset() { place_.store(kNowhere, relaxed); }

  bool is_loaded_here() const { return place_.load(relaxed) == this_core(); }
  // Call it after taking entries from the table. Returns the core that has yet to flush them.
  std::optional<unsigned> note_removal();

 private:
  static constexpr unsigned kResting = 1U << 31, kNowhere = ~0U;

  std::atomic<unsigned> place_ = kNowhere;  // a core, perhaps with kResting
  u8 tag_ = 0;                              // on the core that last loaded it
};

// Loads a root that has no user half.
void enter_kernel(u64 root);
// Gives the loaded space its first root, in place of the kernel's.
void replace_empty_root(u64 root);

// These two are for the loaded space. Beyond a few pages, the first does as the second.
void flush_pages(Pages pages);
void flush_space();
// For a space that may be loaded or resting here, or neither.
void flush_pages_of(Space space, Pages pages);
void flush_all_spaces();
// The kernel's pages too.
void flush_everything();

}  // namespace tlb
