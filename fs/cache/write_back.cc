// Dirty pages, and the rounds in which the flusher writes them back and evicts clean ones.
#include "fs/cache/flusher.hh"
#include "fs/cache/run.hh"
#include "kernel/log/log.hh"

namespace {

// Those that have had pages since the last eviction, and those that count a reference for the
// flusher.
constinit Roster<CachedFile> cached_files, tended_files;
PER_CORE PerCore<u64> runs_written;
u64 files_evicted;  // only the flusher writes it

}  // namespace

void CachedFile::note_cached() { cached_files.add(among_cached_); }
void CachedFile::leave_rosters() { cached_files.remove(among_cached_); }

void CachedFile::keep_tended() {
  if (is_tended_.load() || is_tended_.exchange(true)) return;
  ref();
  tended_files.add(among_tended_);
  rouse_flusher();
}

Result<Page*> CachedFile::make_dirty(u64 index) {
  Page* page = pages_.peek(index).page();
  if (!page || is_dirty(page)) return page;
  TRY(pages_.edit(index, Use::kProgram, [&](FilePages::Entry entry) -> Result<> {
    page = entry.get().page();
    if (!page || is_dirty(page)) return {};
    TRY(admit_dirty_page(index));
    dirty_pages_++;
    list_as_dirty(*page, index);
    return {};
  }));
  keep_tended();
  return page;
}

void CachedFile::list_as_dirty(Page& page, u64 index) {
  auto list = dirty_list_.lock();
  std::atomic_ref(page.dirty_index).store(index, relaxed);
  list->push_back(&page);
}

void CachedFile::list_as_clean(Page& page) {
  auto list = dirty_list_.lock();
  std::atomic_ref(page.dirty_index).store(kClean, relaxed);
  list->remove(&page);
}

// The page that has been dirty longest, with its dirty neighbours.
Range CachedFile::oldest_dirty_run() {
  Page* oldest = dirty_list_.lock()->front();
  if (!oldest) return {};
  Range run = {oldest->dirty_index, oldest->dirty_index + 1};
  while (run.size() < kRunPages && is_dirty(pages_.peek(run.end).page())) run.end++;
  while (run.size() < kRunPages && run.first > 0 && is_dirty(pages_.peek(run.first - 1).page()))
    run.first--;
  return run;
}

// Each run takes the oldest page, so the loop covers all that were dirty at its start, and ends. A
// page that becomes dirty again does not go out twice at once.
Result<> CachedFile::write_back() {
  std::array<DirtyRun, kRunsAtOnce> runs;
  for (u64 left = dirty_pages(); left > 0;) {
    size_t count = 0;
    for (; left > 0 && count < runs.size(); left--, yield_point()) {
      Range run = oldest_dirty_run();
      auto overlaps = [run](const DirtyRun& other) { return !(run & other.pages).empty(); };
      if (run.empty() || std::ranges::any_of(std::span(runs).first(count), overlaps)) break;
      make_clean(run);
      runs[count++] = {this, run};
    }
    if (count == 0) break;
    std::span taken = std::span(runs).first(count);
    std::ranges::sort(taken, {}, [](const DirtyRun& run) { return run.pages.first; });
    TRY(write_back_runs(taken));
  }
  return {};
}

// Returns how many were so already. Their slots exist, so it cannot fail.
u64 CachedFile::mark(Range pages, bool dirty) {
  u64 already = 0;
  for (u64 index = pages.first; index < pages.end; index++) {
    static_cast<void>(pages_.edit(index, Use::kProgram, [&](FilePages::Entry entry) {
      Page* page = entry.get().page();
      if (is_dirty(page) == dirty) return already++, Result<>();
      dirty ? list_as_dirty(*page, index) : list_as_clean(*page);
      return Result<>();
    }));
  }
  return already;
}

// Afterwards, a change to one of these pages is either finished or makes it dirty again.
void CachedFile::make_clean(Range pages) {
  mark(pages, false);
  withdraw_pages(pages, false);
  for (u64 index = pages.first; index < pages.end; index++)
    Holding writers_are_done(pages_.peek(index).page()->write_lock);
}

// The pages are dirty again if this fails. One that has become so meanwhile was counted twice.
Result<> CachedFile::write_back_runs(Runs runs) {
  Result<> written = runs.front().file->write_pages(runs);
  for (auto [file, pages] : runs) {
    u64 end = std::min(pages.end << kPageShift, file->size());
    if (written) file->stored_size_ = std::max(file->stored_size_, end);
    u64 cleaned = written ? pages.size() : file->mark(pages, true);
    file->dirty_pages_ -= cleaned;
    file->note_clean_pages(cleaned);
  }
  runs_written.add(1);
  return written;
}

Result<> CachedFile::write_pages(Runs runs) {
  for (auto [file, pages] : runs) TRY(file->store_run(pages));
  return {};
}

Result<> CachedFile::store_run(Range pages) {
  u64 offset = pages.first << kPageShift, end = std::min(pages.end << kPageShift, size());
  while (offset < end) {
    Run run;
    for (u64 at = offset; at < end; at = offset + run.bytes())
      run.add({bytes_at(at), std::min(bytes_to_end_of_page(at), end - at)});
    offset += TRY(write_store(offset, run.pieces(), Place::kOffset));
    stored_size_ = std::max(stored_size_, offset);
    runs_written.add(1);
  }
  return {};
}

// Files with few dirty pages go out together, so that the store can merge their writes and is
// waited for once. What a convoy passes over or fails to write stays dirty, for the file's own
// write-back.
class CachedFile::Convoy : ::Pinned {
 public:
  ~Convoy() { send(); }

  void add(CachedFile& file) {
    if (count_ > 0 && &file.superblock() != &runs_[0].file->superblock()) send();
    if (file.dirty_pages() > kRunPages || !file.mutex_.try_lock()) return;
    Range run = file.is_worth_storing() ? file.oldest_dirty_run() : Range{};
    if (run.empty()) return file.mutex_.unlock();
    file.ref();
    file.make_clean(run);
    runs_[count_++] = {&file, run};
    if (count_ == runs_.size()) send();
  }

 private:
  void send() {
    Runs runs = std::span(runs_).first(std::exchange(count_, 0));
    if (!runs.empty()) static_cast<void>(write_back_runs(runs));
    for (const DirtyRun& run : runs) {
      run.file->mutex_.unlock();
      run.file->unref();
    }
  }

  std::array<DirtyRun, kRunsAtOnce> runs_{};
  size_t count_ = 0;
};

void CachedFile::send_convoys(const Superblock* superblock) {
  Convoy convoy;
  tended_files.for_each([&](CachedFile& file) {
    if (file.has_dirty_pages() && file.lies_on(superblock)) convoy.add(file);
  });
}

void CachedFile::write_back_unasked() {
  int error = write_back().error();
  if (error && !std::exchange(unreported_error_, error))
    log_warning("%s: cannot write back file %lu (error %d)", superblock().traits.type, number(),
                error);
}

Result<> CachedFile::sync(Sync what) {
  if (has_dirty_pages() || std::atomic_ref(unreported_error_).load(relaxed)) {
    Holding locked(mutex_);
    int earlier = std::exchange(unreported_error_, 0);
    TRY(write_back());
    if (earlier) return Error(earlier);
  }
  return flush_store(what);
}

Result<> CachedFile::push() {
  Holding locked(mutex_);
  return write_back();
}

Result<u64> CachedFile::find(u64 offset, bool is_data) {
  Holding locked(mutex_);
  if (offset >= size()) return Error(ENXIO);
  TRY(write_back());
  return find_in_store(offset, is_data);
}

Result<> CachedFile::write_back_all(const Superblock* superblock) {
  send_convoys(superblock);
  int error = 0;
  tended_files.for_each([&](CachedFile& file) {
    if (!file.has_dirty_pages() || !file.lies_on(superblock)) return;
    Holding locked(file.mutex_);
    if (!file.is_worth_storing()) return;
    file.write_back_unasked();
    if (!error && file.has_dirty_pages()) error = file.unreported_error_;
  });
  return Error(error);
}

// A fault that dirties a page meanwhile either finds the flag clear, or is found here.
void CachedFile::tend() {
  Holding locked(mutex_);
  auto needs_writing = [this] { return has_dirty_pages() && is_worth_storing(); };
  if (needs_writing()) write_back_unasked();
  if (needs_writing() || !rest()) return;
  tended_files.remove(among_tended_);
  is_tended_.store(false);
  if (needs_writing()) keep_tended();
  unref();
}

bool CachedFile::any_needs_tending() { return !tended_files.empty(); }

void CachedFile::tend_all() {
  send_convoys(nullptr);
  tended_files.for_each([](CachedFile& file) { file.tend(); });
}

void CachedFile::evict_all() {
  send_convoys(nullptr);
  cached_files.for_each([](CachedFile& file) {
    Holding locked(file.mutex_);
    file.write_back_unasked();
    file.drop_pages({0, FilePages::kMaxPages}, Dropping::kClean);
    if (file.cached_pages_ == 0) file.leave_rosters();
    std::atomic_ref(files_evicted).fetch_add(1, relaxed);
  });
}

u64 CachedFile::progress() {
  u64 sum = std::atomic_ref(files_evicted).load(relaxed);
  for (unsigned core = 0; core < core_count(); core++) sum += runs_written.on(core);
  return sum;
}
