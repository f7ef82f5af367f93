// Finding a free descriptor, and claiming it.
#include "fs/fd/fd_table.hh"
#include "kernel/cred/caller.hh"

namespace {

// O_ANYFD leaves the lowest descriptors to those who need them, and shares the rest among cores.
constexpr unsigned kFirstAnyFd = 64, kLargestShare = 4096;

unsigned own_share_start(unsigned limit) {
  if (limit <= kFirstAnyFd) return 0;
  return kFirstAnyFd + std::min((limit - kFirstAnyFd) / core_count(), kLargestShare) * this_core();
}

}  // namespace

// Among threads, the slot was just given up or locked, with a full fence.
void FdTable::Place::note_free() const {
  if (!is_in_full_page()) [[likely]]
    return;
  group->full.unmark(u64{1} << page());
  if (group->full_groups && group->full_groups->bits.load() & group_bit())
    group->full_groups->unmark(group_bit());
}

// Marks this group if it is full, and skips it and those after it. Otherwise returns `fd`.
unsigned FdTable::Place::past_full_groups(auto& digest) const {
  auto is_full = [&] { return group->full.bits.load() == (u64{1} << kGroupPages) - 1; };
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
    if (u64 seen = digest.read(slot->claim, slot->history); is_vacancy(seen))
      return vacancy = seen, true;
    if (kSanitized) checker::perhaps_delay();
  }
  return false;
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
      full.mark(u64{1} << first.page());
      auto is_free = [](const Slot& slot) {
        return slot.word.load() & kLocked || is_vacancy(slot.claim.load());
      };
      if (std::any_of(first.slot, place.slot, is_free)) first.note_free();
    }
    fd = place.fd;
  }
  return Error(EMFILE);
}

[[gnu::noinline, gnu::flatten]] Result<FdTable::Place> FdTable::claim_lowest_among_threads(
    unsigned from, unsigned limit) {
  for (;; relax()) {
    Digest<Pass::kFirst> first;
    Digest<Pass::kSecond> second;
    Result<Place> place = find_free(from, limit, first), again = find_free(from, limit, second);
    if (first.sum != second.sum || (place ? !again || again->fd != place->fd : bool(again)))
      continue;
    if (!place || place->claim(kReserved, from == 0)) return place;
  }
}

// The first that one search finds, which is the lowest unless threads share the table.
Result<FdTable::Place> FdTable::claim_first(unsigned from, unsigned limit) {
  bool is_next = !shared_ && from <= taken_below_;
  for (Digest<Pass::kOnly> unused;;) {
    Place place = TRY(find_free(is_next ? taken_below_ : from, limit, unused));
    if (!place.claim(kReserved, false)) continue;
    if (is_next) taken_below_ = place.fd + 1;
    return place;
  }
}

Result<FdTable::Place> FdTable::claim_lowest(unsigned from, unsigned limit) {
  return shared_ ? claim_lowest_among_threads(from, limit) : claim_first(from, limit);
}

Result<FdTable::Place> FdTable::claim_any(unsigned limit) {
  if (Result<Place> place = claim_first(own_share_start(limit), limit)) [[likely]]
    return place;
  return claim_lowest(0, limit);
}

// The program never asked for this, and may close a standard stream in order to open another there.
[[gnu::noinline, gnu::flatten]] Result<FdTable::Place> FdTable::claim_for_personality(
    int flags, unsigned lowest, unsigned limit) {
  bool needs_lowest = flags & kDuplicate || !peek(0) || !peek(1) || !peek(2);
  Result<Place> place = needs_lowest ? claim_lowest(lowest, limit) : claim_any(limit);
  forget_next_free();
  return place;
}

[[gnu::noinline, gnu::flatten]] Result<FdTable::Place> FdTable::search_and_claim(int flags,
                                                                                 unsigned lowest,
                                                                                 unsigned limit) {
  if (flags & O_ANYFD) return claim_any(limit);
  if (current_caller().credentials().personality & ABEL_PERSONALITY_ANYFD) [[unlikely]]
    return claim_for_personality(flags, lowest, limit);
  return claim_lowest(lowest, limit);
}

Result<FdReservation> FdTable::reserve(int flags, unsigned lowest) {
  unsigned limit = std::min<u64>(current_caller().limit(RLIMIT_NOFILE), kMaxDescriptors);
  Place place;
  if (!shared_ && !(flags & O_ANYFD) && lowest <= taken_below_ && taken_below_ < limit)
    place = find(taken_below_);
  if (place.slot && is_vacancy(place.slot->claim.load(relaxed))) {
    place.slot->claim.store(kReserved, relaxed);
    taken_below_ = place.fd + 1;
  } else {
    place = TRY(search_and_claim(flags, lowest, limit));
    if (!(flags & O_CLOEXEC)) place.note_inheritable();
  }
  place.note_taken();
  return FdReservation({this, place.slot, place.fd, (flags & O_CLOEXEC) != 0});
}

[[gnu::noinline]] void FdTable::cancel(unsigned fd) {
  Place place = find(fd);
  place.slot->claim.store(shared_ ? unique_number() : 0);
  place.note_free();
  if (!shared_) taken_below_ = std::min(taken_below_, fd);
}

Result<long> FdTable::add(Ref<File> file, int flags) {
  return TRY(reserve(flags)).install(std::move(file));
}
