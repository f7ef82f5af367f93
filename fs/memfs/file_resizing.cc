// Changing the extent of a file other than by writing: truncation, holes, allocation and frontiers.
#include "fs/memfs/file.hh"
#include "fs/memfs/superblock.hh"

// While one lasts, no other pages are removed, and no write goes past the end.
class MemfsFile::Removal : ::Pinned {
 public:
  explicit Removal(MemfsFile& file) : file_(file), alone_(file.removal_mutex_) {
    Holding locked(file.resize_lock_);
    file.close_frontier();
    file.is_removing_.store(true, relaxed);
    file.preallocated_ = {};
  }
  ~Removal() { file_.is_removing_.store(false, release); }  // pairs with extend()

 private:
  MemfsFile& file_;
  Holding<Mutex> alone_;
};

// A frontier costs a visit to every core's lane, so it takes about as many handoffs to get one.
// Writes through it mark no holes, and find the rest of the last page cleared already.
[[gnu::noinline]] void MemfsFile::note_scattered_write() {
  if (std::exchange(last_extender_, this_core()) == static_cast<u8>(this_core())) return;
  if (++handoffs_ < std::clamp(core_count(), 16U, 255U)) return;
  handoffs_ = 0;
  zero_within_page(known_size(), kMaxSize);
  pages_.stop_marking_holes();
  frontier_.store(Frontier::create(), release);
}

void MemfsFile::close_frontier() const {
  Frontier* frontier = frontier_.load(relaxed);
  if (!frontier) [[likely]]
    return;
  raise(size_, frontier->close());
  frontier_.store(nullptr, release);
  frontier->retire();
}

[[gnu::noinline]] void MemfsFile::lock_and_close_frontier() const {
  Holding locked(resize_lock_);
  close_frontier();
}

// Where the range is left vacant, private copies of its pages go too.
void MemfsFile::drop_pages(Range range, PageSlot left) {
  if (left.vacant()) pages_.end_holes_at(range.first);
  pages_.for_each_step(range, [&](Range part) {
    PageList dropped;
    if (u64 count = pages_.take(part, left, dropped)) {
      counters.add(InodeCounters::kContents, -static_cast<i64>(count));
      memfs_of(*this).uncharge_pages(count);
      revoke_pages(dropped, part, left.vacant());
    }
    return true;
  });
}

[[gnu::flatten]] Result<> MemfsFile::truncate(u64 new_size) {
  if (new_size > kMaxSize) return Error(EFBIG);
  if (u64 now = size(); new_size >= now) return new_size == now ? Result<>() : grow_to(new_size);
  if (new_size % kPageSize != 0) TRY(require(new_size, 1));

  Removal removal(*this);
  if (new_size >= known_size()) return {};  // another truncation got ahead, and counts as the later
  if (seals() & F_SEAL_SHRINK) return Error(EPERM);
  // Readers of these pages must look at the size, so that they all see it change at one moment.
  pages_.for_each_step({new_size >> kPageShift, known_size() >> kPageShift},
                       [this](Range part) { return pages_.unmark(part), true; });
  u64 old_end = pages_for(size_.exchange(new_size));
  if (new_size % kPageSize != 0) zero_within_page(new_size, kMaxSize);
  drop_pages({pages_for(new_size), overhangs_ ? FilePages::kMaxPages : old_end}, {});
  return {};
}

[[gnu::noinline]] Result<> MemfsFile::grow_to(u64 new_size) {
  for (;; await_removal()) {
    Holding locked(resize_lock_);
    if (is_removing_.load(acquire)) continue;  // pairs with ~Removal()
    close_frontier();
    if (new_size <= known_size()) return {};
    if (seals() & F_SEAL_GROW) return Error(EPERM);
    prepare_gap(new_size);
    raise(size_, new_size);
    return {};
  }
}

// It notes the pages past the end, so that growing over them need not look at each.
Result<> MemfsFile::allocate(Range pages) {
  if (!overhangs_) overhangs_ = true;
  if (pages.end <= pages_for(size())) return fill_holes(pages);
  Holding no_removal(removal_mutex_);
  TRY(fill_holes(pages));
  Holding locked(resize_lock_);
  bool adjoins = pages.first <= preallocated_.end && preallocated_.first <= pages.end;
  preallocated_ = adjoins ? preallocated_.hull(pages) : pages;
  return {};
}

Result<> MemfsFile::fill_holes(Range pages) {
  for (u64 index = pages.first; index < pages.end; index++) {
    if (!pages_.peek(index).page()) TRY(fill_hole(index, PastEnd::kAllow));
  }
  return {};
}

Result<> MemfsFile::punch_hole(u64 offset, u64 end) {
  if (seals() & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)) return Error(EPERM);
  for (u64 edge : {offset, end}) {
    if (edge % kPageSize != 0) TRY(require(edge, 1));
  }
  Removal removal(*this);
  Range whole = {pages_for(offset), end >> kPageShift};
  if (offset % kPageSize != 0) zero_within_page(offset, end);
  if (whole.first <= whole.end) zero_within_page(whole.end << kPageShift, end);
  drop_pages(whole, PageSlot::hole());
  return {};
}

Result<u64> MemfsFile::find(Sought sought, u64 offset) {
  u64 end = size(), found = pages_for(end);
  if (offset >= end) return Error(ENXIO);
  pages_.for_each_run({offset >> kPageShift, found}, [&](Range run, bool has_page) {
    if (has_page != (sought == Sought::kData)) return true;
    found = run.first;
    return false;
  });
  offset = std::clamp(found << kPageShift, offset, end);
  if (offset == end && sought == Sought::kData) return Error(ENXIO);
  return offset;
}

u64 MemfsFile::count_holes(Range pages) {
  u64 holes = 0;
  pages_.for_each_run(pages, [&](Range run, bool has_page) {
    if (!has_page) holes += run.size();
    return true;
  });
  return holes;
}

Result<> MemfsFile::add_seals(u32 added) {
  Removal nothing_changes_size(*this);
  if (seals() & F_SEAL_SEAL) return Error(EPERM);
  if (added & ~seals() & F_SEAL_WRITE && is_mapped_for_writing()) return Error(EBUSY);
  seals_.fetch_or(added);
  return {};
}

Result<> MemfsFile::check_new_permissions(u32 permissions) const {
  return seals() & kSealExecute && (mode() ^ permissions) & 0111 ? Error(EPERM) : Result<>();
}
