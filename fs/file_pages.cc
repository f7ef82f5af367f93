#include "fs/file_pages.hh"

FilePages::~FilePages() {
  if (Page* page = first_.peek(0).page()) free_page(page);
  Later* later = later_.load(relaxed);
  if (!later) return;
  for (Array& array : later->arrays) {
    array.drain([](PageSlot slot, u64) {
      if (slot.page()) free_page(slot.page());
    });
  }
  delete later;
}

Result<FilePages::Array*> FilePages::array_for(u64 index) {
  if (index == 0) return &first_;
  Later* later = later_.load(acquire);
  if (!later) later = TRY(add_later());
  return &later->holding(index);
}

Result<FilePages::Later*> FilePages::add_later() {
  Later* later = TRY(or_no_memory(new Later));
  for (Array& array : later->arrays) Array::Locked(array, array.keys()).share();
  Later* existing = nullptr;
  if (later_.compare_exchange_strong(existing, later)) return later;
  delete later;
  return existing;
}

Result<> FilePages::add_holes(Range range) {
  constexpr u64 kLongestMarked = 8;  // each costs a lock
  if (range.empty() || has_unmarked_holes_.load()) return {};
  if (range.size() > kLongestMarked) {
    has_unmarked_holes_.store(true);
    return {};
  }
  TRY(array_for(range.end - 1));
  Result<> added;
  for_each_array(range, [&](Array& array, Range part) {
    Array::Locked locked(array, part);
    if (!added || !(added = locked.carve(part, Use::kFile))) return;
    locked.update(part, [](Range, PageSlot slot) { return slot.page() ? slot : PageSlot::hole(); });
  });
  return added;
}

void FilePages::unmark(Range range) {
  for_each_array(range, [](Array& array, Range part) {
    Array::Locked(array, part).for_each_entry(part, [](Entry entry) {
      if (PageSlot slot = entry.get(); slot.whole()) entry.set({slot.page(), false});
    });
  });
}

u64 FilePages::take(Range range, PageSlot left, PageList& taken) {
  u64 total = 0;
  for_each_array(range, [&](Array& array, Range part) {
    Array::Locked locked(array, part);
    u64 count = 0;
    bool has_holes = false;
    locked.for_each(part, [&](Range at, PageSlot slot) {
      has_holes |= !slot.page();
      if (!slot.page()) return;
      taken.push_back(slot.page());
      locked.entry(at.first)->set(left);  // the slot exists, so this cannot fail
      count++;
    });
    // Holes past the end do no harm, so they stay if there is no memory to split one.
    if (has_holes && left.vacant() && locked.carve(part, Use::kFile)) locked.fill(part, left);
    if (count >= Array::kFanOut) locked.collapse(part);
    total += count;
  });
  return total;
}

u64 FilePages::next_page(u64 from) {
  if (peek(from).page()) return from;
  u64 found = kMaxPages;
  // The window widens, so that the cost follows the distance to the answer.
  for (u64 width = Array::kFanOut; found == kMaxPages && from < kMaxPages; width *= 2) {
    for_each_array({from, from + width}, [&](Array& array, Range part) {
      Array::Locked(array, array.keys()).for_each(part, [&](Range at, PageSlot slot) {
        if (slot.page()) found = std::min(found, at.first);
      });
    });
    from += width;
  }
  return found;
}

u64 FilePages::next_hole(u64 from) const {
  while (peek(from).page()) from++;
  return from;
}
