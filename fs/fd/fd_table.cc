// Growing a table of descriptors, and changing one descriptor.
#include "fs/fd/fd_table.hh"

namespace {

PER_CORE PerCore<u64> numbers_made;

// Sets a null pointer. Returns false if another core did so first.
template <class T>
bool publish(std::atomic<T*>& pointer, T* value) {
  T* none = nullptr;
  return pointer.compare_exchange_strong(none, value);
}

void count_in(std::atomic<unsigned>& count, unsigned index) {
  unsigned seen = count.load();
  while (seen <= index && !count.compare_exchange_weak(seen, index + 1)) continue;
}

}  // namespace

// It is positive, and a multiple of four.
u64 FdTable::unique_number() {
  u64 count = numbers_made.get() + 1;
  numbers_made.set(count);
  return (count * kMaxCores + this_core()) * 4;
}

FdTable::FdTable() : Refcounted(Mode::kEager), id_(unique_number()) {}

Result<Ref<FdTable>> FdTable::create() { return or_no_memory(Ref<FdTable>::adopt(new FdTable)); }

FdTable::Group::~Group() {
  delete inheritable;
  for (Slot* page : pages) {
    if (!page) continue;
    label_page<void>(page);
    free_zeroed_page(Page::containing(page));
  }
}

[[gnu::noinline]] Result<> FdTable::extend(unsigned fd) {
  if (!group_of(fd)) {
    if (!groups_.load(acquire)) {
      auto* groups = ::new (TRY(or_no_memory(allocate_bytes(sizeof(Groups))))) Groups();
      if (!publish(groups_, groups)) free_object(groups);
    }
    unsigned index = fd / kGroupSlots;
    count_in(group_count_, index);
    Group* group = TRY(or_no_memory(new Group));
    Groups& groups = *groups_.load(acquire);
    group->full_groups = &groups.full[index / 64];
    if (shared_) group->inheritable = new InheritableMarks;
    if (!publish(groups[index], group)) delete group;
  }
  Page* page = TRY(or_no_memory(allocate_zeroed_page(Use::kObject)));
  label_page<Slot>(page->data());
  Place place = find(fd);
  count_in(place.group->page_count, place.page());
  if (!publish(place.group->pages[place.page()], page->data<Slot>())) {
    label_page<void>(page->data());
    free_zeroed_page(page);
  }
  return {};
}

// Returns the word, which the caller must store again to unlock it. Zero is not locked.
u64 FdTable::lock(Slot& slot) const {
  for (;; relax()) {
    u64 word = slot.word.load(relaxed);
    if (!shared_ || !word) return word;
    // Acquire: pairs with the last holder's store.
    if (!(word & kLocked) && slot.word.compare_exchange_weak(word, word | kLocked)) return word;
  }
}

bool FdTable::has_extras(File& file) {
  Inode* inode = file.any_inode();
  return inode && inode->extras();
}

void FdTable::drop(u64 table_id, File& file, Refcounted& holder) {
  if (has_extras(file)) [[unlikely]]
    descriptor_close_hooks.call(table_id, file);
  holder.unref();
}

// For a slot that had no file. EAGAIN if it may have one now.
[[gnu::noinline]] Result<> FdTable::assign(Place place, u64 word) {
  place.vacancy = place.slot->claim.load(relaxed);
  if (place.vacancy == kReserved) return Error(EBUSY);
  if (!is_vacancy(place.vacancy) || !place.claim(kAssigned, false)) return Error(EAGAIN);
  place.note_taken();
  place.slot->fill(word);
  return {};
}

Result<> FdTable::replace(Place place, Ref<File> file, bool close_on_exec) {
  if (!close_on_exec) place.note_inheritable();
  for (u64 word = word_for(*file, close_on_exec);; relax()) {
    if (u64 old = lock(*place.slot)) {
      Refcounted& holder = place.slot->take_holder(old);
      place.slot->word.store(word, release);  // pairs with word_of()
      drop(id_, *file_in(old), holder);
      break;
    }
    Result<> assigned = assign(place, word);
    if (assigned) break;
    if (assigned.error() != EAGAIN) return assigned;
  }
  static_cast<void>(file.leak());
  return {};
}

Result<FdTable::Place> FdTable::find_target(int fd, u64 limit) {
  if (fd < 0 || static_cast<u64>(fd) >= std::min<u64>(limit, kMaxDescriptors)) return Error(EBADF);
  return find_or_extend(fd);
}

Result<> FdTable::install_at(int fd, Ref<File> file, bool close_on_exec, u64 limit) {
  return replace(TRY(find_target(fd, limit)), std::move(file), close_on_exec);
}

// Even replacing a descriptor by its like releases the file's record locks.
Result<> FdTable::duplicate_at(int fd, File& file, bool close_on_exec, u64 limit) {
  Place place = TRY(find_target(fd, limit));
  u64 word = place.slot->word.load(relaxed) & ~kInShare;
  if (word == word_for(file, close_on_exec) && !has_extras(file)) return {};
  return replace(place, TRY(file.duplicate()), close_on_exec);
}

// Whoever sees the descriptor closed must find it free, and its page not marked as full.
Result<> FdTable::close(int fd) {
  Place place = find(fd);
  u64 word = place.slot ? lock(*place.slot) : 0;
  if (!word) return Error(EBADF);
  if (kSanitized) checker::perhaps_delay();
  Refcounted& holder = place.slot->take_holder(word);
  place.note_free();
  if (!shared_) taken_below_ = std::min(taken_below_, place.fd);
  place.slot->claim.store(shared_ ? unique_number() : 0, release);
  place.slot->word.store(0, release);
  drop(id_, *file_in(word), holder);
  return {};
}

Result<bool> FdTable::closes_on_exec(int fd) const {
  u64 word = word_of(fd);
  if (!word) return Error(EBADF);
  return (word & kCloseOnExec) != 0;
}

Result<> FdTable::set_close_on_exec(int fd, bool close_on_exec) {
  if (TRY(closes_on_exec(fd)) == close_on_exec) return {};
  Place place = find(fd);
  u64 word = lock(*place.slot);
  if (!word) return Error(EBADF);
  if (!close_on_exec) place.note_inheritable();
  place.slot->word.store((word & ~kCloseOnExec) | (close_on_exec ? kCloseOnExec : 0), release);
  return {};
}

std::optional<int> FdTable::next_open(unsigned from) const {
  for (unsigned fd = from; fd < group_count_.load(acquire) * kGroupSlots;) {
    Place place = find(fd);
    if (!place.slot) {
      fd = round_up(fd + 1, place.group ? kPageSlots : kGroupSlots);
      continue;
    }
    for (unsigned end = round_up(fd + 1, kPageSlots); fd < end; fd++, place.slot++) {
      if (place.slot->word.load(relaxed)) return fd;
    }
  }
  return std::nullopt;
}
