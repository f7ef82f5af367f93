// Reading, writing and mapping a file. file_resizing.cc has the rest.
#include "fs/memfs/file.hh"

#include "fs/memfs/open_file.hh"
#include "fs/memfs/superblock.hh"
#include "fs/vfs/changes.hh"
#include "vm/space/contents.hh"

namespace {

constexpr u32 kWriteSeals = F_SEAL_WRITE | F_SEAL_FUTURE_WRITE;

size_t rest_of_page(u64 offset) { return kPageSize - offset % kPageSize; }

Result<> write_into(Page& page, IoBuffer& from, u64 offset, size_t count) {
  Holding locked(page.write_lock);
  return from.get_some(page.data() + offset % kPageSize, count);
}

Result<Page*> or_no_space(Page* page) {
  if (!page) return Error(ENOSPC);
  return page;
}

}  // namespace

[[gnu::flatten]] MemfsFile::~MemfsFile() {
  if (frontier_.load(relaxed)) lock_and_close_frontier();
  if (SharedPolicy* policies = shared_policy_.load(relaxed)) policies->discard();
  pages_.destroy_first(memfs_of(*this));
  if (pages_.has_later())
    pages_.destroy_later(memfs_of(*this),
                         overhangs_ || pages_for(known_size()) > FilePages::kStepPages);
}

[[gnu::noinline]] Result<> MemfsFile::require_from_backing(u64 offset, size_t count) {
  Range pages = {offset >> kPageShift, pages_for(offset + count)};
  return is_loaded(pages) ? Result<>() : start_loading(pages);
}

// Small files do not all begin their interleaving on one node.
[[gnu::always_inline]] inline Result<Page*> MemfsFile::allocate_at(u64 index, bool zeroed) const {
  Page* page = TRY(or_no_space(allocate_contents(policy_at(index), number() + index, use)));
  if (zeroed) clear_page(page->data());
  return page;
}

Result<> MemfsFile::count_new_page() {
  if (!memfs_of(*this).charge_page()) return Error(ENOSPC);
  counters.add(InodeCounters::kContents, 1);
  return {};
}

[[gnu::flatten]] Result<Ref<File>> MemfsFile::open(int flags) {
  return make_ref<OpenMemfsFile>(flags);
}

// A page is added before the size grows and removed after it shrinks. So the page is looked up
// after the size is read, and an absent one is a hole only if the size still reaches it.
MemfsFile::Extent MemfsFile::look_near_end(u64 offset) const {
  u64 end = size();
  Page* page = pages_.peek(offset >> kPageShift).page();
  if (!page) end = std::min(end, size());
  if (offset >= end) return {};
  return {page ? page->data() + offset % kPageSize : nullptr,
          std::min(rest_of_page(offset), end - offset)};
}

// Calls use_page(Page&) until it fails, or a page is not whole. Finding a run's pages together is
// quicker, but a run cannot end early, so its last page is tested first.
size_t MemfsFile::for_whole_pages(u64 offset, size_t count, auto use_page) {
  constexpr u64 kRunPages = 32;
  if (offset % kPageSize != 0) return 0;
  const u64 first = offset >> kPageShift, end = first + (count >> kPageShift);
  u64 next = first;
  for (u64 stop = first; next == stop && next < end;) {
    stop = std::min(end, next + kRunPages);
    if (!pages_.peek(stop - 1).whole()) break;
    pages_.peek_each({next, stop}, [&](u64 index, PageSlot slot) {
      if (index == next && slot.whole() && use_page(*slot.page())) next++;
    });
  }
  return (next - first) << kPageShift;
}

[[gnu::noinline, gnu::flatten]] size_t MemfsFile::read_whole_pages(IoBuffer& to, u64 offset,
                                                                   size_t count) {
  return for_whole_pages(offset, count, [&](Page& page) { return to.put(page.data(), kPageSize); });
}

[[gnu::noinline, gnu::flatten]] size_t MemfsFile::write_whole_pages(IoBuffer& from, u64 offset,
                                                                    size_t count) {
  return for_whole_pages(offset, count, [&](Page& page) {
    Holding locked(page.write_lock);
    return from.get(page.data(), kPageSize);
  });
}

Result<> MemfsFile::read(IoBuffer& to, u64 offset, size_t count) {
  TRY(require(offset, count));
  if (count >= kShortestRun) [[unlikely]] {
    size_t moved = read_whole_pages(to, offset, count);
    offset += moved, count -= moved;
  }
  while (count > 0) {
    auto [bytes, length] = look(offset);
    if (length == 0) break;
    length = std::min(length, count);
    TRY(bytes ? to.put_some(bytes, length) : to.put_some_zeros(length));
    offset += length, count -= length;
  }
  return {};
}

[[gnu::flatten]] size_t MemfsFile::lend(u64 offset, size_t count, std::span<iovec> pieces) {
  if (backing_ != Backing::kNone) return 0;
  auto piece = pieces.begin();
  size_t lent =
      for_whole_pages(offset, std::min(count, pieces.size() * kPageSize),
                      [&](Page& page) { return *piece++ = {page.data(), kPageSize}, true; });
  for (; piece != pieces.end() && lent < count; lent += piece++->iov_len) {
    auto [bytes, length] = look(offset + lent);
    if (!bytes) break;
    *piece = {bytes, std::min(length, count - lent)};
  }
  return lent;
}

// Returns how many of the bytes may be written.
Result<size_t> MemfsFile::admit_write(u64 offset, size_t count, u64 limit) {
  limit = std::min(limit, kMaxSize);
  if (offset >= limit) return Error(EFBIG);
  if (seals() & (kWriteSeals | F_SEAL_GROW)) [[unlikely]] {
    if (seals() & kWriteSeals || offset + count > size()) return Error(EPERM);
  }
  count = std::min(count, limit - offset);
  TRY(require(offset, count));
  return count;
}

Result<> MemfsFile::write(IoBuffer& from, u64 offset, size_t count, u64 limit) {
  count = TRY(admit_write(offset, count, limit));
  if (count >= kShortestRun) [[unlikely]] {
    size_t moved = write_whole_pages(from, offset, count);
    offset += moved, count -= moved;
  }
  while (count > 0) {
    size_t length = std::min(count, rest_of_page(offset));
    PageSlot slot = pages_.peek(offset >> kPageShift);
    if (!slot.whole() && offset + length > known_size()) break;
    Result<Page*> page = slot.page();
    if (!*page) page = fill_hole(offset >> kPageShift, PastEnd::kRefuse);
    if (page.error() == EFAULT) break;  // the file has just shrunk
    TRY(write_into(*TRY(page), from, offset, length));
    offset += length, count -= length;
  }
  while (count > 0) {
    if (frontier_.load(relaxed)) [[unlikely]] {
      if (std::optional<Result<>> written = extend_frontier(from, offset, count)) return *written;
    }
    Holding locked(resize_lock_);
    if (frontier_.load(relaxed)) continue;
    bool is_scattered = offset != known_size();
    TRY(extend(from, offset, count));
    if (is_scattered) note_scattered_write();
    break;
  }
  return {};
}

Result<> MemfsFile::append(IoBuffer& from, u64& offset, size_t count, u64 limit) {
  Holding locked(resize_lock_);
  close_frontier();
  offset = known_size();
  return extend(from, offset, TRY(admit_write(offset, count, limit)));
}

// A write that may go past the end, under the resize lock and with no frontier.
Result<> MemfsFile::extend(IoBuffer& from, u64 offset, size_t count) {
  if (is_removing_.load(acquire)) return Error(EBUSY);  // pairs with ~Removal()
  if (offset > known_size()) prepare_gap(offset);
  return write_raising(size_, from, offset, count);
}

// It gives nothing if the frontier has been closed.
[[gnu::noinline]] std::optional<Result<>> MemfsFile::extend_frontier(IoBuffer& from, u64 offset,
                                                                     size_t count) {
  Frontier* frontier = frontier_.load(acquire);  // pairs with note_scattered_write()
  if (!frontier) return std::nullopt;
  Frontier::Lane& lane = frontier->own_lane();
  Holding locked(lane.lock);
  if (lane.is_closed) return std::nullopt;
  return write_raising(lane.end, from, offset, count);
}

// `end` is the size or a lane's end, and is locked.
Result<> MemfsFile::write_raising(std::atomic<u64>& end, IoBuffer& from, u64 offset, size_t count) {
  while (count > 0) {
    size_t length = std::min(count, rest_of_page(offset));
    u64 index = offset >> kPageShift;
    if (Page* page = pages_.peek(index).page()) {
      size_t before = from.done();
      Result<> written = write_into(*page, from, offset, length);
      if (from.done() > before) raise(end, offset + from.done() - before);
      TRY(written);
      if (length == rest_of_page(offset)) {
        TRY(pages_.edit(index, use, [&](FilePages::Entry entry) {
          entry.set({page, true});
          return Result<>();
        }));
      }
    } else {
      Result<> written = write_new_page(end, from, offset, length);
      if (written.error() == EEXIST) continue;
      TRY(written);
    }
    offset += length, count -= length;
  }
  return {};
}

// Fills the page before anyone can see it, which saves clearing one that is overwritten whole.
// EEXIST if another core has filled the hole meanwhile.
[[gnu::noinline]] Result<> MemfsFile::write_new_page(std::atomic<u64>& end, IoBuffer& from,
                                                     u64 offset, size_t count) {
  Page* page = TRY(allocate_at(offset >> kPageShift, count != kPageSize));
  AtExit discard([page] { free_page(page); });
  IoBuffer rest = from;
  u8* bytes = page->data() + offset % kPageSize;
  Result<> copied = rest.get_some(bytes, count);
  if (!copied) [[unlikely]] {
    count = rest.done() - from.done();
    if (count == 0) return copied;
    zero_bytes(bytes + count, rest_of_page(offset) - count);
  }

  Result<> added = pages_.edit(offset >> kPageShift, use, [&](FilePages::Entry entry) -> Result<> {
    if (entry.get().page()) return Error(EEXIST);
    TRY(count_new_page());
    discard.dismiss();
    entry.set({page, false});
    raise(end, offset + count);
    if (end.load(relaxed) >= offset + rest_of_page(offset)) entry.set({page, true});
    return Result<>();
  });
  if (!added) return Error(added.error() == EEXIST ? EEXIST : ENOSPC);
  from = rest;
  return copied;
}

// The bytes from the size up to `end` are about to be part of the file, and must read as zeros. A
// mapping, or a write that raced with truncation, may have left others in the last page.
[[gnu::noinline]] void MemfsFile::prepare_gap(u64 end) {
  zero_within_page(known_size(), end);
  Range gap = {pages_for(known_size()), pages_for(end)};
  if (!(gap & preallocated_).empty()) [[unlikely]] {
    pages_.add_holes({gap.first, preallocated_.first});
    gap.first = preallocated_.end;
  }
  pages_.add_holes(gap);
}

void MemfsFile::zero_within_page(u64 offset, u64 end) {
  if (Page* page = pages_.peek(offset >> kPageShift).page()) {
    zero_bytes(page->data() + offset % kPageSize, std::min(rest_of_page(offset), end - offset));
  }
}

// The size is tested with the index locked, so truncation either prevents this or undoes it.
[[gnu::noinline]] Result<Page*> MemfsFile::fill_hole(u64 index, PastEnd past_end) {
  Page* page = TRY(allocate_at(index, true));
  AtExit discard([page] { free_zeroed_page(page); });
  Page* holder = nullptr;
  Result<> filled = pages_.edit(index, use, [&](FilePages::Entry entry) -> Result<> {
    bool may_be_shrinking = is_removing_.load();
    u64 end = known_size();
    if (past_end == PastEnd::kRefuse && !has_index(index)) return Error(EFAULT);
    if ((holder = entry.get().page())) return {};
    TRY(count_new_page());
    discard.dismiss();
    entry.set({holder = page, index < end >> kPageShift && !may_be_shrinking});
    return {};
  });
  if (!filled) return Error(filled.error() == ENOMEM ? ENOSPC : filled.error());
  return holder;
}

Page* MemfsFile::resident_page(u64 index) {
  if (is_missing({index, index + 1})) return nullptr;
  PageSlot slot = pages_.peek(index);
  return slot.whole() || (slot.page() && has_index(index)) ? slot.page() : nullptr;
}

[[gnu::flatten]] void MemfsFile::resident_pages(u64 first, std::span<Page*> pages) {
  if (backing_ != Backing::kNone) return PageSource::resident_pages(first, pages);
  std::ranges::fill(pages, nullptr);
  pages_.peek_each({first, first + pages.size()}, [&](u64 index, PageSlot slot) {
    if (slot.whole() || (slot.page() && has_index(index))) pages[index - first] = slot.page();
  });
}

bool MemfsFile::ends_before(u64 index) {
  PageSlot slot = pages_.peek(index);
  return !slot.whole() && (pages_.proves_end(slot) || !has_index(index));
}

Result<Page*> MemfsFile::page_for_fault(u64 index, bool will_write) {
  Page* page = resident_page(index);
  if (!page) {
    if (ends_before(index)) return Error(EFAULT);
    TRY(require(index << kPageShift, 1));
    Result<Page*> filled = fill_hole(index, PastEnd::kRefuse);
    if (filled.error() == ENOSPC && use == Use::kProgram) return Error(ENOMEM);
    page = TRY(filled);
  }
  if (will_write) changes::note_contents(*this);
  return page;
}
