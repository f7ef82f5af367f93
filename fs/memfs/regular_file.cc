#include "fs/memfs/regular_file.hh"

#include "fs/memfs/open_regular_file.hh"
#include "fs/names/open.hh"
#include "kernel/mem/vmstat.hh"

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

PerCoreCounter& all_pages(bool is_shmem) {
  return is_shmem ? vmstat.shmem_pages : vmstat.file_pages;
}

}  // namespace

RegularFile::~RegularFile() { all_pages(is_shmem_).add(-pages_.destroy()); }

void RegularFile::count_pages(i64 change) {
  counters.add(InodeCounters::kContents, change);
  all_pages(is_shmem_).add(change);
}

Result<Ref<File>> RegularFile::open(int flags) { return make_ref<OpenRegularFile>(flags); }

// A page is added before the size grows and removed after it shrinks. So the page is looked up
// after the size is read, and an absent one is a hole only if the size still reaches it.
RegularFile::Extent RegularFile::look_near_end(u64 offset) const {
  u64 end = size();
  Page* page = pages_.peek(offset >> kPageShift).page();
  if (!page) end = std::min(end, size());
  if (offset >= end) return {};
  return {page ? page->data() + offset % kPageSize : nullptr,
          std::min(rest_of_page(offset), end - offset)};
}

Result<> RegularFile::read(IoBuffer& to, u64 offset, size_t count) {
  while (count > 0) {
    auto [bytes, length] = look(offset);
    if (length == 0) break;
    length = std::min(length, count);
    TRY(bytes ? to.put_some(bytes, length) : to.put_some_zeros(length));
    offset += length, count -= length;
  }
  return {};
}

// Returns how many of the bytes may be written.
Result<size_t> RegularFile::admit_write(u64 offset, size_t count, u64 limit) const {
  limit = std::min(limit, kMaxSize);
  if (offset >= limit) return Error(EFBIG);
  if (seals() & (kWriteSeals | F_SEAL_GROW)) [[unlikely]] {
    if (seals() & kWriteSeals || offset + count > size()) return Error(EPERM);
  }
  return std::min(count, limit - offset);
}

Result<> RegularFile::write(IoBuffer& from, u64 offset, size_t count, u64 limit) {
  count = TRY(admit_write(offset, count, limit));
  while (count > 0) {
    size_t length = std::min(count, rest_of_page(offset));
    PageSlot slot = pages_.peek(offset >> kPageShift);
    if (!slot.whole() && offset + length > size()) break;
    Result<Page*> page = slot.page();
    if (!*page) page = fill_hole(offset >> kPageShift, PastEnd::kRefuse);
    if (page.error() == EFAULT) break;  // the file has just shrunk
    TRY(write_into(*TRY(page), from, offset, length));
    offset += length, count -= length;
  }
  if (count == 0) return {};
  Holding locked(resize_lock_);
  return extend(from, offset, count);
}

Result<> RegularFile::append(IoBuffer& from, u64& offset, size_t count, u64 limit) {
  Holding locked(resize_lock_);
  offset = size();
  return extend(from, offset, TRY(admit_write(offset, count, limit)));
}

// A write that may go past the end, under the resize lock.
Result<> RegularFile::extend(IoBuffer& from, u64 offset, size_t count) {
  if (offset > size()) prepare_gap(offset);
  while (count > 0) {
    size_t length = std::min(count, rest_of_page(offset));
    u64 index = offset >> kPageShift;
    if (Page* page = pages_.peek(index).page()) {
      size_t before = from.done();
      Result<> written = write_into(*page, from, offset, length);
      if (from.done() > before) raise_size(offset + from.done() - before);
      TRY(written);
      if (length == rest_of_page(offset)) {
        TRY(pages_.edit(index, use, [&](FilePages::Entry entry) {
          entry.set({page, true});
          return Result<>();
        }));
      }
    } else {
      TRY(write_new_page(from, offset, length));
    }
    offset += length, count -= length;
  }
  return {};
}

// Fills the page before anyone can see it, which saves clearing one that is overwritten whole.
[[gnu::noinline]] Result<> RegularFile::write_new_page(IoBuffer& from, u64 offset, size_t count) {
  Page* page = TRY(or_no_space((count == kPageSize ? allocate_page : allocate_zeroed_page)(use)));
  AtExit discard([page] { free_page(page); });
  IoBuffer rest = from;
  u8* bytes = page->data() + offset % kPageSize;
  Result<> copied = rest.get_some(bytes, count);
  if (!copied) [[unlikely]] {
    count = rest.done() - from.done();
    if (count == 0) return copied;
    zero_bytes(bytes + count, rest_of_page(offset) - count);
  }

  Result<> added = pages_.edit(offset >> kPageShift, use, [&](FilePages::Entry entry) {
    Page* holder = entry.get().page();
    if (holder) {  // a fault has filled the hole meanwhile
      copy_bytes(holder->data() + offset % kPageSize, bytes, count);
    } else {
      discard.dismiss();
      entry.set({holder = page, false});
      count_pages(1);
    }
    raise_size(offset + count);
    if (size() >= offset + rest_of_page(offset)) entry.set({holder, true});
    return Result<>();
  });
  if (!added) return Error(ENOSPC);
  from = rest;
  return copied;
}

void RegularFile::raise_size(u64 new_size) {
  if (new_size > size()) size_.store(new_size, release);
}

// The bytes from the size up to `end` are about to be part of the file, and must read as zeros. A
// mapping, or a write that raced with truncation, may have left others in the last page.
[[gnu::noinline]] void RegularFile::prepare_gap(u64 end) {
  zero_within_page(size(), end);
  pages_.add_holes({pages_for(size()), pages_for(end)});
}

void RegularFile::zero_within_page(u64 offset, u64 end) {
  if (Page* page = pages_.peek(offset >> kPageShift).page()) {
    zero_bytes(page->data() + offset % kPageSize, std::min(rest_of_page(offset), end - offset));
  }
}

// The size is tested with the index locked, so truncation either prevents this or undoes it.
[[gnu::noinline]] Result<Page*> RegularFile::fill_hole(u64 index, PastEnd past_end) {
  Page* page = TRY(or_no_space(allocate_zeroed_page(use)));
  AtExit discard([page] { free_zeroed_page(page); });
  Page* holder = nullptr;
  Result<> filled = pages_.edit(index, use, [&](FilePages::Entry entry) -> Result<> {
    bool may_be_shrinking = resize_lock_.held();
    u64 end = size();
    if (past_end == PastEnd::kRefuse && index >= pages_for(end)) return Error(EFAULT);
    if ((holder = entry.get().page())) return {};
    discard.dismiss();
    entry.set({holder = page, index < end >> kPageShift && !may_be_shrinking});
    count_pages(1);
    return {};
  });
  if (!filled) return Error(filled.error() == ENOMEM ? ENOSPC : filled.error());
  return holder;
}

void RegularFile::drop_pages(Range range, PageSlot left, u64 revoked_end) {
  PageList dropped;
  if (u64 count = pages_.take(range, left, dropped)) count_pages(-count);
  revoke_pages(dropped, {range.first, revoked_end}, revoked_end == FilePages::kMaxPages);
}

Result<> RegularFile::truncate(u64 new_size) {
  if (new_size > kMaxSize) return Error(EFBIG);
  if (new_size == size()) return {};
  if (new_size > size()) return grow_to(new_size);

  Holding locked(resize_lock_);
  if (new_size >= size()) return {};  // another truncation got ahead, and counts as the later
  if (seals() & F_SEAL_SHRINK) return Error(EPERM);
  // Readers of these pages must look at the size, so that they all see it change at one moment.
  pages_.unmark({new_size >> kPageShift, size() >> kPageShift});
  u64 old_end = pages_for(size_.exchange(new_size));
  if (new_size % kPageSize != 0) zero_within_page(new_size, kMaxSize);
  drop_pages({pages_for(new_size), overhangs_ ? FilePages::kMaxPages : old_end}, {},
             FilePages::kMaxPages);
  return {};
}

Result<> RegularFile::grow_to(u64 new_size) {
  Holding locked(resize_lock_);
  if (new_size <= size()) return {};
  if (seals() & F_SEAL_GROW) return Error(EPERM);
  prepare_gap(new_size);
  size_.store(new_size, release);
  return {};
}

Result<> RegularFile::allocate(Range pages) {
  if (!overhangs_) overhangs_ = true;
  for (u64 index = pages.first; index < pages.end; index++) {
    if (!pages_.peek(index).page()) TRY(fill_hole(index, PastEnd::kAllow));
  }
  return {};
}

Result<> RegularFile::punch_hole(u64 offset, u64 end) {
  if (seals() & kWriteSeals) return Error(EPERM);
  Holding locked(resize_lock_);
  Range whole = {pages_for(offset), end >> kPageShift};
  if (offset % kPageSize != 0) zero_within_page(offset, end);
  if (whole.first <= whole.end) zero_within_page(whole.end << kPageShift, end);
  if (whole.empty()) return {};
  drop_pages(whole, PageSlot::hole(), whole.end);
  return {};
}

Result<u64> RegularFile::find_data(u64 offset) {
  offset = std::max(offset, pages_.next_page(offset >> kPageShift) << kPageShift);
  if (offset >= size()) return Error(ENXIO);
  return offset;
}

Result<u64> RegularFile::find_hole(u64 offset) const {
  u64 end = size();
  if (offset >= end) return Error(ENXIO);
  return std::clamp(pages_.next_hole(offset >> kPageShift) << kPageShift, offset, end);
}

Page* RegularFile::resident_page(u64 index) {
  PageSlot slot = pages_.peek(index);
  return slot.whole() || (slot.page() && index < pages_for(size())) ? slot.page() : nullptr;
}

[[gnu::flatten]] void RegularFile::resident_pages(u64 first, std::span<Page*> pages) {
  std::ranges::fill(pages, nullptr);
  pages_.peek_each({first, first + pages.size()}, [&](u64 index, PageSlot slot) {
    if (slot.whole() || (slot.page() && index < pages_for(size())))
      pages[index - first] = slot.page();
  });
}

Result<Page*> RegularFile::page_for_fault(u64 index, bool will_write) {
  Page* page = resident_page(index);
  if (!page) {
    if (pages_.proves_end(pages_.peek(index)) || index >= pages_for(size())) return Error(EFAULT);
    Result<Page*> filled = fill_hole(index, PastEnd::kRefuse);
    if (filled.error() == ENOSPC && use == Use::kProgram) return Error(ENOMEM);
    page = TRY(filled);
  }
  if (will_write) note_write();
  return page;
}

Result<> RegularFile::add_seals(u32 added) {
  Holding locked(resize_lock_);
  if (seals() & F_SEAL_SEAL) return Error(EPERM);
  if (added & ~seals() & F_SEAL_WRITE && is_mapped_for_writing()) return Error(EBUSY);
  seals_.fetch_or(added);
  return {};
}

// As on Linux, a memfd can be run through the descriptor that wrote it.
Result<> RegularFile::use_as_text() {
  if (is_text_.load(relaxed)) return {};
  if (!is_nameless(*this) && is_open_for_writing()) return Error(ETXTBSY);
  is_text_.store(true, relaxed);
  return {};
}

[[gnu::noinline]] Result<> RegularFile::stop_being_text() {
  if (is_running()) return Error(ETXTBSY);
  is_text_.store(false, relaxed);
  return {};
}

void RegularFile::make_memfd(HeapArray<char> memfd_name, bool sealable) {
  memfd_name_ = std::move(memfd_name);
  if (sealable) seals_.store(0, relaxed);
}
