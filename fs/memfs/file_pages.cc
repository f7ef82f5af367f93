#include "fs/memfs/file_pages.hh"
#include "fs/memfs/superblock.hh"

[[gnu::noinline]] u64 FilePages::Later::destroy(auto pause) {
  u64 count = 0;
  auto free = [&count](PageSlot slot, u64) {
    if (slot.page()) free_page(slot.page()), count++;
  };
  for (Array& array : arrays) array.drain(free, pause);
  delete this;
  return count;
}

void FilePages::Later::run() {
  auto owner = Ref<MemfsSuperblock>::adopt(superblock);
  u64 count = destroy([] { yield_point(); });
  if (owner) owner->uncharge_pages(count);
}

void FilePages::destroy() {
  if (Page* page = first_.peek(0).page()) free_page(page);
  if (Later* later = later_.load(relaxed).arrays()) later->queue();
}

void FilePages::destroy_first(MemfsSuperblock& superblock) {
  if (Page* page = first_.peek(0).page()) free_page(page), superblock.uncharge_pages(1);
}

[[gnu::noinline]] void FilePages::destroy_later(MemfsSuperblock& superblock, bool may_be_large) {
  Later* later = later_.load(relaxed).arrays();
  if (!may_be_large) return superblock.uncharge_pages(later->destroy([] {}));
  later->superblock = Ref<MemfsSuperblock>(superblock).leak();
  later->queue();
}

[[gnu::noinline]] FilePages::Array::Peeked FilePages::peek_run(u64 index) const {
  Later* later = later_.load(acquire).arrays();  // pairs with add_later()
  if (index == 0) return first_.peek_run(0);
  if (!later) return {{}, {index, kMaxPages}};
  return later->holding(index).peek_run(index);
}

Result<FilePages::Array*> FilePages::array_for(u64 index) {
  if (index == 0) return &first_;
  Later* later = later_.load(acquire).arrays();
  if (!later) later = TRY(add_later());
  return &later->holding(index);
}

[[gnu::noinline]] Result<FilePages::Later*> FilePages::add_later() {
  for (LaterWord seen = later_.load();;) {
    if (seen.arrays()) return seen.arrays();
    Later* later = TRY(or_no_memory(new Later));
    bool marked = true;
    later->for_each_array({0, seen.holes_end()},
                          [&](Array& array, Range part) { marked &= mark_holes(array, part); });
    for (Array& array : later->arrays) Array::Locked(array, array.keys()).share();
    if (marked && later_.compare_exchange_strong(seen, {reinterpret_cast<i64>(later)}))
      return later;
    delete later;
    if (!marked) return Error(ENOMEM);
  }
}

void FilePages::move_holes_end(u64 end, auto is_needed) {
  LaterWord seen = later_.load();
  while (!seen.arrays() && is_needed(seen.holes_end()) &&
         !later_.compare_exchange_weak(seen, {static_cast<i64>(end)})) {
  }
}

// Returns false for want of memory.
[[gnu::noinline, gnu::flatten]] bool FilePages::mark_holes(Array& array, Range range) {
  Array::Locked locked(array, range);
  if (!locked.carve(range, Use::kFile)) return false;
  locked.update(range, [](Range, PageSlot slot) { return slot.page() ? slot : PageSlot::hole(); });
  return true;
}

void FilePages::add_holes(Range range) {
  if (range.empty()) return;
  if (range.end > 1) move_holes_end(range.end, [&](u64 now) { return now < range.end; });
  for_each_array(range, [this](Array& array, Range part) {
    if (!mark_holes(array, part)) stop_marking_holes();
  });
}

void FilePages::unmark(Range range) {
  for_each_array(range, [](Array& array, Range part) {
    Array::Locked(array, part).for_each_entry(part, [](Entry entry) {
      if (PageSlot slot = entry.get(); slot.whole()) entry.set({slot.page(), false});
    });
  });
}

void FilePages::end_holes_at(u64 end) {
  move_holes_end(end, [&](u64 now) { return now > end; });
}

u64 FilePages::take(Range range, PageSlot left, PageList& taken) {
  u64 count = 0;
  for_each_array(range, [&](Array& array, Range part) {
    count += take_from(array, part, left, taken);
    // The one node of a small file stays, for when it grows again.
    if (array.keys().end <= Array::kFanOut) return;
    collapse_around(array, part.first);
    collapse_around(array, part.end - 1);
  });
  return count;
}

u64 FilePages::take_from(Array& array, Range range, PageSlot left, PageList& taken) {
  Array::Locked locked(array, range);
  u64 count = 0;
  bool has_holes = false;
  locked.for_each(range, [&](Range at, PageSlot slot) {
    has_holes |= !slot.page();
    if (!slot.page()) return;
    taken.push_back(slot.page());
    locked.entry(at.first)->set(left);  // the slot exists, so this cannot fail
    count++;
  });
  // Holes past the end do no harm, so they stay if there is no memory to split one.
  if (has_holes && left.vacant() && locked.carve(range, Use::kFile)) locked.fill(range, left);
  if (range.size() >= Array::kFanOut) locked.collapse(range);
  return count;
}

// Frees the nodes above an index, for as long as they have neither a page nor a child.
[[gnu::noinline]] void FilePages::collapse_around(Array& array, u64 index) {
  for (u64 step = 1; step < array.keys().end; step *= Array::kFanOut) {
    u64 first = round_down(index, step * Array::kFanOut);
    Range node = {first, first + step * Array::kFanOut};
    if (array.peek_run(index).keys.covers(node)) continue;
    for (u64 key = node.first; key < node.end; key += step) {
      if (auto [slot, keys] = array.peek_run(key); slot.page() || keys.size() < step) return;
    }
    Array::Locked(array, node).collapse(node);
  }
}
