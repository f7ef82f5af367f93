// The pages of a file, by index. Finding one writes nothing, and pages at different indices are
// added without sharing a line.
//
// A radix array has a fixed height, and most files are small, so there are several: the first
// page needs no node, the next 63 need one, and so on. The later arrays are made for the first page
// that needs them. Until then, one number says how far their holes reach.
#pragma once

#include "kernel/mem/slab.hh"
#include "kernel/sched/pacer.hh"
#include "kernel/sched/work.hh"
#include "kernel/sync/refcache.hh"
#include "vm/radix/radix_range.hh"

// A page, a hole, or neither, in one word.
class PageSlot {
 public:
  PageSlot() = default;
  PageSlot(Page* page, bool whole) : word_(reinterpret_cast<u64>(page) | whole) {}
  static PageSlot hole() { return std::bit_cast<PageSlot>(kHole); }

  Page* page() const { return reinterpret_cast<Page*>(word_ & ~(kWhole | kHole)); }
  // The page is known to lie wholly inside the file, so using it needs no look at the size.
  bool whole() const { return word_ & kWhole; }
  bool vacant() const { return word_ == 0; }

 private:
  static constexpr u64 kWhole = 1, kHole = 2;

  u64 word_ = 0;
};

class MemfsSuperblock;

class FilePages : Pinned {
  using Array = RadixArray<PageSlot>;

 public:
  static constexpr u64 kMaxPages = u64{1} << (Array::kMaxHeight * Array::kLevelBits);

  FilePages() = default;
  // The last things done to it. They free the pages, which nobody may still be using, and tell the
  // superblock. If there may be many, deferred work does that.
  void destroy_first(MemfsSuperblock& superblock);
  bool has_later() const { return later_.load(relaxed).arrays(); }
  void destroy_later(MemfsSuperblock& superblock, bool may_be_large);
  // Both, for pages that no superblock has charged for.
  void destroy();

  PageSlot peek(u64 index) const { return index == 0 ? first_.peek(0) : peek_later(index); }

  // Whether what peek() gave shows that its index lies past the end.
  bool proves_end(PageSlot slot) const { return slot.vacant() && !has_unmarked_holes_.load(); }

  // Calls visit(index, PageSlot) for each index that may have a page. It writes nothing.
  void peek_each(Range range, auto visit) {
    for_each_array<false>(range, [&](Array& array, Range part) { array.peek_each(part, visit); });
  }

  // Calls change(Entry&) with the index locked.
  using Entry = Array::Locked::Entry;
  Result<> edit(u64 index, Use use, auto change) {
    Array::Locked locked(*TRY(array_for(index)), {index, index + 1});
    Entry entry = TRY(locked.entry(index, use));
    return change(entry);
  }

  // Makes a hole of each index in the range that has no page, or for want of memory gives up
  // marking holes.
  void add_holes(Range range);
  void stop_marking_holes() { has_unmarked_holes_.store(true); }
  // Makes the range's pages no longer whole.
  void unmark(Range range);
  // Lists the range's pages, and leaves a hole or a vacancy for each. Returns how many.
  u64 take(Range range, PageSlot left, PageList& taken);
  // Lists those for which wanted(PageSlot) is true, and leaves holes.
  void take_if(Range range, PageList& taken, auto wanted) {
    for_each_array(range, [&](Array& array, Range part) {
      Array::Locked locked(array, part);
      locked.for_each(part, [&](Range at, PageSlot slot) {
        if (!slot.page() || !wanted(slot)) return;
        taken.push_back(slot.page());
        locked.entry(at.first)->set(PageSlot::hole());  // the slot exists, so this cannot fail
      });
      if (part.size() >= Array::kFanOut) locked.collapse(part);
    });
  }
  // Before the end of the file is left vacant.
  void end_holes_at(u64 end);

  // These go through a range of any size, with safe points, until `visit` returns false.
  // The first calls visit(Range) for parts that have at most kStepPages pages.
  static constexpr u64 kStepPages = paced(512);
  void for_each_step(Range range, auto visit) {
    while (!range.empty()) {
      Range part = range & Range{0, end_of_step(range.first)};
      if (!visit(part)) return;
      range.first = part.end;
      if (!range.empty()) yield_point();
    }
  }
  // The second calls visit(Range, bool has_page) for each page, and for runs that have none.
  void for_each_run(Range range, auto visit) {
    for_each_step(range, [&](Range part) {
      while (!part.empty()) {
        auto [slot, keys] = peek_run(part.first);
        if (!visit(keys & part, slot.page() != nullptr)) return false;
        part.first = keys.end;
      }
      return true;
    });
  }

 private:
  struct Later final : Work, SlabAllocated<Later> {
    std::array<Array, 4> arrays = {Array(1), Array(2), Array(3), Array(Array::kMaxHeight)};
    Array& holding(u64 index) {
      return arrays[std::min<size_t>((std::bit_width(index) - 1) / Array::kLevelBits, 3)];
    }

    // Frees the pages and itself, calling pause() now and then. run() does that as deferred work.
    u64 destroy(auto pause);
    void run() override;
    MemfsSuperblock* superblock = nullptr;  // if any; counted, while it waits to run

    template <bool kWiden = true>
    void for_each_array(Range range, auto visit) {
      for (u64 start = 1; Array & array : arrays) {
        Range part = range & Range{start, array.keys().end};
        if (kWiden && part.first == start && part.end == array.keys().end) part = array.keys();
        if (!part.empty()) visit(array, part);
        start = array.keys().end;
      }
    }
  };

  // The later arrays, or else where their holes end. As signed numbers, only pointers are negative.
  struct LaterWord {
    i64 bits;
    Later* arrays() const { return bits < 0 ? reinterpret_cast<Later*>(bits) : nullptr; }
    u64 holes_end() const { return bits; }
  };

  PageSlot peek_later(u64 index) const {
    LaterWord later = later_.load(acquire);  // pairs with add_later()
    if (!later.arrays()) return index < later.holes_end() ? PageSlot::hole() : PageSlot();
    return index < kMaxPages ? later.arrays()->holding(index).peek(index) : PageSlot();
  }
  Array::Peeked peek_run(u64 index) const;
  u64 end_of_step(u64 index) const {
    if (!has_later()) return kMaxPages;
    return round_up(peek_run(index).keys.end, kStepPages);
  }

  // Does nothing if the later arrays exist.
  void move_holes_end(u64 end, auto is_needed);
  static bool mark_holes(Array& array, Range range);
  Result<Array*> array_for(u64 index);
  Result<Later*> add_later();
  static u64 take_from(Array& array, Range range, PageSlot left, PageList& taken);
  static void collapse_around(Array& array, u64 index);

  // Calls visit(Array&, Range) for each array that holds a part of the range. With kWiden, a part
  // that is all of an array's indices takes in its unused keys too, and so is a single slot.
  template <bool kWiden = true>
  void for_each_array(Range range, auto visit) {
    if (range.first == 0 && !range.empty()) visit(first_, Range{0, 1});
    if (Later* later = later_.load().arrays()) later->for_each_array<kWiden>(range, visit);
  }

  Array first_{0};
  std::atomic<LaterWord> later_{};
  std::atomic<bool> has_unmarked_holes_ = false;
};
