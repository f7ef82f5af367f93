// Writing a cached file, through to its store or into dirty pages, and truncating it.
#include "fs/cache/run.hh"

// Settles the offset, and returns how many of the bytes may be written there now.
Result<size_t> CachedFile::admit_write(IoBuffer& from, u64& offset, Place place, u64 limit) const {
  if (place == Place::kEnd) offset = size();
  limit = std::min(limit, kMaxSize);
  if (offset >= limit) return Error(EFBIG);
  return std::min({from.remaining(), limit - offset, kRunPages * kPageSize});
}

Result<> CachedFile::overwrite(IoBuffer& from, u64 offset, u64 limit) {
  if (writing_ == Writing::kThrough) return {};
  size_t count = TRY(admit_write(from, offset, Place::kOffset, limit));
  return ends_by(offset + count - 1) ? Result<>() : write_in_place(from, offset, count);
}

Result<> CachedFile::write(IoBuffer& from, u64& offset, Place place, u64 limit) {
  if (writing_ == Writing::kThrough) return write_through(from, offset, place, limit);
  Holding locked(mutex_);
  size_t count = TRY(admit_write(from, offset, place, limit));
  prepare_gap(offset);
  for (u64 at = offset, end = offset + count; at < end;) {
    size_t length = std::min(bytes_to_end_of_page(at), end - at), before = from.done();
    Result<> written = pages_.peek(at >> kPageShift).page() ? write_in_place(from, at, length)
                                                            : write_absent_page(from, at, length);
    at += from.done() - before;
    if (from.done() > before) note_written_to(at);
    TRY(written);
  }
  return {};
}

// The page of the last byte is there.
void CachedFile::note_written_to(u64 end) {
  if (end <= size()) return;
  size_.store(end, release);
  if (end % kPageSize != 0) return;
  static_cast<void>(pages_.edit((end >> kPageShift) - 1, Use::kProgram, [](FilePages::Entry entry) {
    return entry.set({entry.get().page(), true}), Result<>();
  }));
}

// It stops at a page that is not there. Write-back cleans a page and then passes through its
// write_lock, so the bytes either go out with that write-back or make the page dirty again.
Result<> CachedFile::write_in_place(IoBuffer& from, u64 offset, size_t count) {
  for (u64 end = offset + count; offset < end;) {
    Page* page = pages_.peek(offset >> kPageShift).page();
    if (!page) break;
    Holding locked(page->write_lock);
    if (TRY(make_dirty(offset >> kPageShift)) != page) break;
    size_t length = std::min(bytes_to_end_of_page(offset), end - offset);
    TRY(from.get_some(page->data() + offset % kPageSize, length));
    offset += length;
  }
  return {};
}

// A page that is overwritten whole need not be loaded. A page past the end stays only if it gets
// some bytes.
Result<> CachedFile::write_absent_page(IoBuffer& from, u64 offset, size_t count) {
  u64 index = offset >> kPageShift;
  size_t before = from.done();
  Page* page = TRY(or_no_memory(allocate_page(Use::kFile)));
  if (IoBuffer rest = from; count == kPageSize && rest.get(page->data(), count)) {
    TRY(add_page(index, *page));
    Result<Page*> dirtied = make_dirty(index);
    if (!dirtied) return drop_pages({index, index + 1}, Dropping::kAll), Error(dirtied.error());
    from = rest;
    return {};
  }
  if (ends_before(index)) {
    clear_page(page->data());
    TRY(add_page(index, *page));
  } else {
    free_page(page);
    TRY(load(index, 1));
  }
  Result<> written = write_in_place(from, offset, count);
  if (from.done() == before && ends_before(index)) drop_pages({index, index + 1}, Dropping::kAll);
  return written;
}

// The bytes are copied aside first, so that the cache shows only what the store has taken.
Result<> CachedFile::write_through(IoBuffer& from, u64& offset, Place place, u64 limit) {
  Holding locked(mutex_);
  size_t count = TRY(admit_write(from, offset, place, limit));
  Run run;
  Result<> gathered;
  for (IoBuffer rest = from; gathered && run.bytes() < count;) {
    Page* page = run.allocate(Use::kProgram);
    gathered = page ? rest.get_some(page->data(), std::min(kPageSize, count - run.bytes()))
                    : Error(ENOMEM);
    if (size_t length = rest.done() - from.done() - run.bytes()) run.add({page->data(), length});
  }
  if (run.bytes() == 0) return gathered;

  size_t written = TRY(write_store(offset, run.pieces(), place));
  from.skip(written);
  prepare_gap(offset + written);
  for (size_t done = 0; done < written;) {
    u64 at = offset + done;
    size_t length =
        std::min({bytes_to_end_of_page(at), bytes_to_end_of_page(done), written - done});
    if (Page* page = pages_.peek(at >> kPageShift).page()) {
      copy_bytes(page->data() + at % kPageSize, &run.pieces()[done / kPageSize][done % kPageSize],
                 length);
    }
    done += length;
  }
  size_.store(stored_size_ = std::max(size(), offset + written), release);
  return written == run.bytes() ? gathered : Result<>();
}

Result<> CachedFile::truncate(u64 new_size) {
  if (new_size > kMaxSize) return Error(EFBIG);
  Holding locked(mutex_);
  return resize(new_size);
}

Result<> CachedFile::resize(u64 new_size) {
  TRY(resize_store(new_size));
  stored_size_ = new_size;
  set_size(new_size);
  return {};
}
