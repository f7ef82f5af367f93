#include "fs/cache/cached_file.hh"

#include "fs/cache/open_file.hh"
#include "fs/cache/run.hh"
#include "fs/vfs/changes.hh"
#include "kernel/mem/vmstat.hh"
#include "kernel/sched/errand.hh"

CachedFile::~CachedFile() {
  leave_rosters();
  vmstat.file_pages.add(-static_cast<i64>(cached_pages_));
  pages_.destroy();
}

Result<Ref<File>> CachedFile::open(int flags) { return make_ref<OpenCachedFile>(flags); }

Result<> CachedFile::read(IoBuffer& to, u64 offset, size_t count) {
  while (count > 0) {
    u64 index = offset >> kPageShift;
    PageSlot slot = pages_.peek(index);
    u64 end = end_seen_from(slot);
    if (offset >= end) return to.done() == 0 ? confirm_end() : Result<>();
    count = std::min(count, end - offset);
    if (!slot.page()) return start_loading(index, pages_for(offset + count) - index);
    size_t length = std::min(bytes_to_end_of_page(offset), count);
    TRY(to.put_some(slot.page()->data() + offset % kPageSize, length));
    offset += length, count -= length;
  }
  return {};
}

size_t CachedFile::lend(u64 offset, size_t count, std::span<iovec> pieces) {
  u64 end = size(), at = offset;
  if (offset >= end) return 0;
  end = offset + std::min(count, end - offset);
  for (iovec& piece : pieces) {
    Page* page = at < end ? pages_.peek(at >> kPageShift).page() : nullptr;
    if (!page) break;
    piece = {page->data() + at % kPageSize, std::min(bytes_to_end_of_page(at), end - at)};
    at += piece.iov_len;
  }
  return at - offset;
}

Result<Page*> CachedFile::page_for_fault(u64 index, bool will_write) {
  if (ends_before(index)) return Error(EFAULT);
  Page* page = will_write ? TRY(make_dirty(index)) : pages_.peek(index).page();
  if (!page) return start_loading(index, 1);
  if (will_write) changes::note_contents(*this);
  return page;
}

Error CachedFile::start_loading(u64 index, u64 count) {
  return after_errand([file = Ref<CachedFile>(*this), index, count] {
    Holding locked(file->mutex_);
    return file->load(index, count);
  });
}

// It reads ahead, and further if the page follows one that is there. Only the first page is a must,
// and only a file with few pages may take it from the programs' share of memory.
Result<> CachedFile::load(u64 index, u64 count) {
  constexpr u64 kLeastPages = 16;
  bool is_sequential = index > 0 && pages_.peek(index - 1).page();
  u64 end = std::min(index + (is_sequential ? kRunPages : std::max(count, kLeastPages)),
                     pages_for(size()));
  if (index << kPageShift >= stored_size_) end = std::min(end, index + count);
  Run run;
  for (u64 next = index; next < end && !run.is_full() && !pages_.peek(next).page(); next++) {
    Page* page =
        run.allocate(next == index && cached_pages_ < kRunPages ? Use::kProgram : Use::kFile);
    if (!page && next == index) return Error(ENOMEM);
    if (!page) break;
    run.add({page->data(), kPageSize});
  }

  u64 offset = index << kPageShift, stored = stored_size_ - std::min(stored_size_, offset);
  Pieces pieces = run.pieces().first(std::min(run.pieces().size(), pages_for(stored)));
  size_t left = pieces.empty() ? 0 : std::min(TRY(read_store(offset, pieces)), stored);
  for (u64 next = index; Page* page = run.take_page(); next++) {
    size_t filled = std::min(left, kPageSize);
    zero_bytes(page->data() + filled, kPageSize - filled);
    left -= filled;
    if (!add_page(next, *page)) return next == index ? Error(ENOMEM) : Result<>();
  }
  return {};
}

// The index has no page. It frees the page if it fails.
Result<> CachedFile::add_page(u64 index, Page& page) {
  page.dirty_index = kClean;
  Result<> added = pages_.edit(index, Use::kProgram, [&](FilePages::Entry entry) {
    entry.set({&page, index < size() >> kPageShift});
    return Result<>();
  });
  if (!added) return free_page(&page), added;
  vmstat.file_pages.add(1);
  if (cached_pages_++ == 0) note_cached();
  return {};
}

// A page is tested with its index locked, so a fault either dirties it first or finds it gone.
void CachedFile::drop_pages(Range range, Dropping which) {
  if (cached_pages_ == 0) return;
  pages_.for_each_step(range, [&](Range part) {
    PageList dropped;
    u64 count = 0, dirty = 0;
    pages_.take_if(part, dropped, [&](PageSlot slot) {
      if (is_dirty(slot.page()) && which == Dropping::kClean) return false;
      if (is_dirty(slot.page())) dirty++, dirty_list_.lock()->remove(slot.page());
      count++;
      return true;
    });
    cached_pages_ -= count;
    vmstat.file_pages.add(-static_cast<i64>(count));
    if (dirty) dirty_pages_ -= dirty, note_clean_pages(dirty);
    if (count == 0) return true;
    may_have_stray_copies_ |= which != Dropping::kWithCopies;
    revoke_pages(dropped, part, which == Dropping::kWithCopies);
    return true;
  });
}

void CachedFile::zero_within_page(u64 offset, u64 end) {
  if (Page* page = offset % kPageSize ? pages_.peek(offset >> kPageShift).page() : nullptr) {
    zero_bytes(page->data() + offset % kPageSize,
               std::min(bytes_to_end_of_page(offset), end - offset));
  }
}

// The bytes from the size up to `end` are about to be part of the file. A mapping may have left
// some in the last page.
void CachedFile::prepare_gap(u64 end) {
  if (end <= size()) return;
  zero_within_page(size(), end);
  pages_.add_holes({pages_for(size()), pages_for(end)});
}

// Programs' copies of the pages past the end go too, whether or not the originals are still here.
void CachedFile::set_size(u64 new_size) {
  u64 old_size = size();
  prepare_gap(new_size);
  // Readers of these pages must look at the size, so that they all see it change at one moment.
  pages_.for_each_step({new_size >> kPageShift, old_size >> kPageShift},
                       [this](Range part) { return pages_.unmark(part), true; });
  size_.store(new_size, release);
  if (new_size >= old_size) return;
  zero_within_page(new_size, kMaxSize);
  Range gone = {pages_for(new_size), pages_for(old_size)};
  if (gone.empty()) return;
  drop_pages(gone, Dropping::kWithCopies);
  if (may_have_stray_copies_) withdraw_pages(gone, true);
  pages_.end_holes_at(gone.first);
  pages_.for_each_step(gone, [this](Range part) {
    PageList none;
    return pages_.take(part, {}, none), true;
  });
}

void CachedFile::forget_contents(u64 new_size) {
  if (has_dirty_pages() && size() > stored_size_) {
    stored_size_ = std::exchange(new_size, std::max(new_size, size()));
  } else {
    stored_size_ = new_size;
  }
  drop_pages({0, pages_for(size())}, Dropping::kClean);
  set_size(new_size);
}

void CachedFile::note_hole(u64 offset, u64 end) {
  zero_within_page(offset, end);
  Range whole = {pages_for(offset), end >> kPageShift};
  if (whole.first > whole.end) return;
  if (Page* last = pages_.peek(whole.end).page()) zero_bytes(last->data(), end % kPageSize);
  drop_pages(whole & Range{0, pages_for(size())}, Dropping::kAll);
}
