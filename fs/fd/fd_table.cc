#include "fs/fd/fd_table.hh"
#include "kernel/cred/caller.hh"

namespace {

// O_ANYFD leaves the lowest descriptors to those who need them, and shares the rest among cores.
constexpr unsigned kFirstAnyFd = 64, kLargestShare = 4096;

unsigned own_share_start(unsigned limit) {
  if (limit <= kFirstAnyFd) return 0;
  return kFirstAnyFd + std::min((limit - kFirstAnyFd) / core_count(), kLargestShare) * this_core();
}

PER_CORE PerCore<u64> vacancies_made;

u64 fresh_vacancy() {
  u64 count = vacancies_made.get() + 1;
  vacancies_made.set(count);
  return (count * kMaxCores + this_core()) * 4;
}

// Sets a null pointer. Returns false if another core did so first.
template <class T>
bool publish(std::atomic<T*>& pointer, T* value) {
  T* none = nullptr;
  return pointer.compare_exchange_strong(none, value);
}

}  // namespace

FdTable::FdTable() : Refcounted(Mode::kEager), id_(fresh_vacancy()) {}

Result<Ref<FdTable>> FdTable::create() { return or_no_memory(Ref<FdTable>::adopt(new FdTable)); }

FdTable::Group::~Group() {
  for (Slot* page : pages) {
    if (!page) continue;
    label_page<void>(page);
    free_zeroed_page(Page::containing(page));
  }
}

// Calls visit(Place) for the first slot of each page, in the groups that hold these descriptors.
// Beyond the first group, it has safe points.
void FdTable::for_each_page(auto visit, unsigned first, unsigned last) const {
  for (unsigned index = first / kGroupSlots;
       index < group_count_.load(relaxed) && index <= last / kGroupSlots; index++) {
    Group* group = group_of(index * kGroupSlots);
    for (unsigned page = 0; group && page < kGroupPages; page++) {
      if (Slot* slots = group->pages[page].load(acquire)) {
        visit(Place{group, slots, index * kGroupSlots + page * kPageSlots});
        if (index > 0) yield_point();
      }
    }
  }
}

// Calls visit(fd, Slot&, word) for each slot that is not empty. Most are, so it tests eight at
// once.
void FdTable::for_each_used(auto visit, auto... bounds) const {
  constexpr unsigned kAtOnce = 8;
  for_each_page(
      [&](Place place) {
        for (Slot* end = place.slot + kPageSlots; place.slot < end;
             place.slot += kAtOnce, place.fd += kAtOnce) {
          u64 any = 0;
#pragma GCC unroll 8
          for (unsigned i = 0; i < kAtOnce; i++) any |= place.slot[i].word.load(relaxed);
          for (unsigned i = 0; any && i < kAtOnce; i++) {
            if (u64 word = place.slot[i].word.load(acquire))
              visit(place.fd + i, place.slot[i], word);
          }
        }
      },
      bounds...);
}

// It leaves zeros, so that the page need not be cleared for its next use.
void FdTable::close_for_ever(u64 table_id, Slot& slot, u64 word) {
  slot.word.store(0, relaxed);
  slot.history.store(0, relaxed);
  if (File* file = file_in(word)) drop(table_id, *file);
}

[[gnu::flatten]] void FdTable::expire() {
  for_each_used([this](unsigned, Slot& slot, u64 word) { close_for_ever(id_, slot, word); }, 0, 0);
  if (!is_large()) return;
  Groups* groups = groups_.exchange(nullptr);
  groups->table_id = id_;
  groups->queue();
}

void FdTable::Groups::run() {
  for (Group* group : *this) {
    if (!group) continue;
    for (Slot* page : group->pages) {
      for (Slot& slot : std::span(page, page ? kPageSlots : 0))
        close_for_ever(table_id, slot, slot.word.load(relaxed));
      yield_point();
    }
  }
  await_grace_period();  // for those who have borrowed the table
  for (Group* group : *this) {
    if (group) delete group, yield_point();
  }
  free_object(this);
}

[[gnu::noinline]] Result<> FdTable::extend(unsigned fd) {
  if (!group_of(fd)) {
    if (!groups_.load(acquire)) {
      auto* groups = ::new (TRY(or_no_memory(allocate_bytes(sizeof(Groups))))) Groups();
      if (!publish(groups_, groups)) free_object(groups);
    }
    unsigned index = fd / kGroupSlots;
    for (unsigned count = group_count_.load(); count <= index;) {
      if (group_count_.compare_exchange_weak(count, index + 1)) break;
    }
    Group* group = TRY(or_no_memory(new Group));
    Groups& groups = *groups_.load(acquire);
    group->full_groups = &groups.full[index / 64];
    if (!publish(groups[index], group)) delete group;
  }
  Page* page = TRY(or_no_memory(allocate_zeroed_page(Use::kObject)));
  label_page<Slot>(page->data());
  if (!publish(group_of(fd)->pages[fd / kPageSlots % kGroupPages], page->data<Slot>())) {
    label_page<void>(page->data());
    free_zeroed_page(page);
  }
  return {};
}

inline Result<FdTable::Place> FdTable::find_or_extend(unsigned fd) {
  if (Place place = find(fd); place.slot) [[likely]]
    return place;
  TRY(extend(fd));
  return find(fd);
}

void FdTable::Place::note_inheritable() const {
  u64 bit = u64{1} << fd % kPageSlots;
  std::atomic<u64>& bits = group->inheritable[page()];
  if (!(bits.load(relaxed) & bit)) bits.fetch_or(bit);
}

// The slot was just emptied or marked as closing, with a full fence.
void FdTable::Place::note_free() const {
  if (!is_in_full_page()) [[likely]]
    return;
  group->full.unmark(1U << page());
  if (group->full_groups && group->full_groups->bits.load() & group_bit())
    group->full_groups->unmark(group_bit());
}

// Marks this group if it is full, and skips it and those after it. Otherwise returns `fd`.
unsigned FdTable::Place::past_full_groups(auto& digest) const {
  auto is_full = [&] { return group->full.bits.load() == (1U << kGroupPages) - 1; };
  FullMarks* marks = group->full_groups;
  if (!marks || !is_full()) return fd;
  if (!(marks->bits.load() & group_bit())) {
    marks->mark(group_bit());
    if (!is_full()) marks->unmark(group_bit());  // as for a page
  }
  unsigned count =
      std::countr_one(digest.read(marks->bits, marks->history) >> fd / kGroupSlots % 64);
  return count ? round_down(fd, kGroupSlots) + count * kGroupSlots : fd;
}

// Moves on to the first free slot, within the page and below the limit.
bool FdTable::Place::seek_free(unsigned limit, auto& digest) {
  for (unsigned end = std::min((fd | (kPageSlots - 1)) + 1, limit); fd < end; fd++, slot++) {
    if (u64 word = digest.read(slot->word, slot->history); is_vacancy(word))
      return vacancy = word, true;
    if (kSanitized) checker::perhaps_delay();
  }
  return false;
}

// Only a shared table has vacancies other than zero, and so histories.
bool FdTable::Place::claim(bool in_turn) const {
  u64 expected = vacancy;
  if (vacancy && !in_turn) slot->history.store(vacancy, relaxed);
  return slot->word.compare_exchange_strong(expected, kReserved);
}

u64 FdTable::Slot::settled_word() const {
  u64 seen = word.load(relaxed);
  while (is_closing(seen)) [[unlikely]]
    relax(), seen = word.load(relaxed);
  return seen;
}

Result<FdTable::Place> FdTable::find_free(unsigned from, unsigned limit, auto& digest) {
  if (Place place = find(from);
      place.slot && !place.is_in_full_page() && place.seek_free(limit, digest)) [[likely]]
    return place;
  return find_free_further(from, limit, digest);
}

[[gnu::noinline]] Result<FdTable::Place> FdTable::find_free_further(unsigned from, unsigned limit,
                                                                    auto& digest) {
  for (unsigned fd = from; fd < limit;) {
    const Place first = TRY(find_or_extend(fd));
    FullMarks& full = first.group->full;
    if (unsigned full_pages =
            std::countr_one(digest.read(full.bits, full.history) >> first.page())) {
      fd = std::max<unsigned>(round_down(fd, kPageSlots) + full_pages * kPageSlots,
                              first.past_full_groups(digest));
      continue;
    }
    Place place = first;
    if (place.seek_free(limit, digest)) return place;
    if (place.fd - fd == kPageSlots) {
      // Mark, then look again: a close in between either sees the mark or is seen here.
      full.mark(1U << first.page());
      auto is_free = [](const Slot& slot) {
        u64 word = slot.word.load();
        return is_vacancy(word) || is_closing(word);
      };
      if (std::any_of(first.slot, place.slot, is_free)) first.note_free();
    }
    fd = place.fd;
  }
  return Error(EMFILE);
}

[[gnu::noinline, gnu::flatten]] Result<FdTable::Place> FdTable::find_lowest_among_threads(
    unsigned from, unsigned limit) {
  for (;; relax()) {
    Digest<Pass::kFirst> first;
    Digest<Pass::kSecond> second;
    Result<Place> place = find_free(from, limit, first), again = find_free(from, limit, second);
    if (first.sum == second.sum && (place ? again && again->fd == place->fd : !again)) return place;
  }
}

Result<FdTable::Place> FdTable::claim_lowest(unsigned from, unsigned limit, bool exactly) {
  for (;;) {
    Digest<Pass::kOnly> unused;
    Result<Place> place =
        exactly ? find_lowest_among_threads(from, limit) : find_free(from, limit, unused);
    if (!place || place->claim(exactly && from == 0)) return place;
  }
}

Result<FdReservation> FdTable::reserve(int flags, unsigned lowest) {
  unsigned limit = std::min<u64>(current_caller().limit(RLIMIT_NOFILE), kMaxDescriptors);
  unsigned from = flags & O_ANYFD ? own_share_start(limit) : lowest;
  Result<Place> place = claim_lowest(from, limit, shared_ && !(flags & O_ANYFD));
  if (!place && from != lowest) [[unlikely]]
    return reserve(flags & ~O_ANYFD, lowest);
  return FdReservation(TRY(place), flags & O_CLOEXEC);
}

int FdReservation::install(Ref<File> file) {
  if (!close_on_exec_) place_.note_inheritable();
  u64 word = reinterpret_cast<u64>(file.leak()) | (close_on_exec_ ? FdTable::kCloseOnExec : 0);
  std::exchange(place_.slot, nullptr)->word.store(word, release);  // pairs with peek()
  return number();
}

void FdReservation::cancel() {
  place_.slot->word.store(place_.vacancy);
  place_.note_free();
}

Result<long> FdTable::add(Ref<File> file, int flags) {
  return TRY(reserve(flags)).install(std::move(file));
}

void FdTable::drop(u64 table_id, File& file) {
  if (Inode* inode = file.any_inode(); inode && inode->extras()) [[unlikely]]
    descriptor_close_hooks.call(table_id, file);
  file.unref();
}

Result<> FdTable::install_at(int fd, Ref<File> file, bool close_on_exec, u64 limit) {
  if (fd < 0 || static_cast<u64>(fd) >= std::min<u64>(limit, kMaxDescriptors)) return Error(EBADF);
  Place place = TRY(find_or_extend(fd));
  if (!close_on_exec) place.note_inheritable();
  u64 word = reinterpret_cast<u64>(file.get()) | (close_on_exec ? kCloseOnExec : 0);
  u64 old = 0;
  do {
    if ((old = place.slot->settled_word()) == kReserved) return Error(EBUSY);
    if (is_vacancy(old)) place.slot->history.store(old, relaxed);
  } while (!place.slot->word.compare_exchange_weak(old, word));
  static_cast<void>(file.leak());
  if (File* replaced = file_in(old)) drop(id_, *replaced);
  return {};
}

// Another thread must not see the descriptor closed while its page is still marked as full.
Result<> FdTable::close(int fd) {
  Place place = find(fd);
  u64 word = 0;
  do {
    if (!place.slot || !file_in(word = place.slot->settled_word())) return Error(EBADF);
  } while (!place.slot->word.compare_exchange_weak(word, shared_ ? word | kClosing : 0));
  if (kSanitized) checker::perhaps_delay();
  place.note_free();
  if (shared_) place.slot->word.store(fresh_vacancy(), release);
  drop(id_, *file_in(word));
  return {};
}

Result<bool> FdTable::closes_on_exec(int fd) const {
  Slot* slot = find(fd).slot;
  u64 word = slot ? slot->word.load(relaxed) : 0;
  if (!file_in(word)) return Error(EBADF);
  return (word & kCloseOnExec) != 0;
}

Result<> FdTable::set_close_on_exec(int fd, bool close_on_exec) {
  Place place = find(fd);
  for (u64 word = 0; place.slot && file_in(word = place.slot->settled_word());) {
    if ((word & kCloseOnExec) == close_on_exec) return {};
    if (!close_on_exec) place.note_inheritable();
    if (place.slot->word.compare_exchange_weak(word, word ^ kCloseOnExec)) return {};
  }
  return Error(EBADF);
}

std::optional<int> FdTable::next_open(unsigned from) const {
  for (unsigned fd = from; fd < group_count_.load(acquire) * kGroupSlots;) {
    Place place = find(fd);
    if (!place.slot) {
      fd = round_up(fd + 1, place.group ? kPageSlots : kGroupSlots);
      continue;
    }
    for (unsigned end = round_up(fd + 1, kPageSlots); fd < end; fd++, place.slot++) {
      if (file_in(place.slot->word.load(relaxed))) return fd;
    }
  }
  return std::nullopt;
}

// Another thread may have closed any of them meanwhile.
void FdTable::close_range(unsigned first, unsigned last, bool only_on_exec) {
  auto visit = [=, this](unsigned fd, Slot&, u64) {
    if (fd >= first && fd <= last)
      static_cast<void>(only_on_exec ? set_close_on_exec(fd, true) : close(fd));
  };
  for_each_used(visit, first, last);
}

void FdTable::close_on_exec() {
  for_each_used([this](unsigned fd, Slot&, u64 word) {
    if (word & kCloseOnExec) static_cast<void>(close(fd));
  });
}

// Calls for_each(add), which calls add(fd, word) in ascending order. Nobody else can see the new
// table yet, so filling it needs no atomic instruction.
Result<Ref<FdTable>> FdTable::create_from(auto for_each) {
  Ref<FdTable> table = TRY(create());
  Result<Place> page = Place{.fd = kMaxDescriptors};
  for_each([&](unsigned fd, u64 word) {
    if (!page || !file_in(word)) return;
    if (fd - page->fd >= kPageSlots && !(page = table->find_or_extend(round_down(fd, kPageSlots))))
      return;
    if (!file_in(word)->inherit().leak()) return;
    page->slot[fd % kPageSlots].word.store(word & ~kClosing, relaxed);
    std::atomic<u64>& inheritable = page->group->inheritable[page->page()];
    inheritable.store(inheritable.load(relaxed) | (~word & kCloseOnExec) << fd % kPageSlots,
                      relaxed);
  });
  TRY(page);
  return table;
}

[[gnu::flatten]] Result<Ref<FdTable>> FdTable::copy() const {
  return create_from(
      [this](auto add) { for_each_used([&](unsigned fd, Slot&, u64 word) { add(fd, word); }); });
}

[[gnu::flatten]] Result<Ref<FdTable>> FdTable::copy_inheritable() const {
  return create_from([this](auto add) {
    for_each_page([&](Place first) {
      for (unsigned i : SetBits(first.group->inheritable[first.page()].load(acquire))) {
        u64 word = first.slot[i].word.load(acquire);
        if (!(word & kCloseOnExec)) add(first.fd + i, word);
      }
    });
  });
}
