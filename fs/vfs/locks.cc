#include "fs/vfs/locks.hh"

#include "fs/vfs/deadlock.hh"

LockSet::~LockSet() {
  auto state = state_.lock();
  while (Held* held = state->owners.any()) state->remove(held), held->retire();
}

// Searching.

const LockSet::Held* LockSet::State::first_in_way(const FileLock& wanted) const {
  if (wanted.type == F_UNLCK) return nullptr;
  return first_in_way(wanted, [](const FileLock&) { return true; });
}

LockSet::State::Obstacle LockSet::State::find_obstacle(const FileLock& wanted) const {
  Obstacle found = {copy_of(first_in_way(wanted))};
  int passed = 0;
  leases.first_overlapping(wanted.start, wanted.end, [&](const Held& lease) {
    if (!lease.excludes(wanted)) return false;
    FileLock held = lease.in_use();
    if (!held.excludes(wanted)) return !(found.is_sure = ++passed == 1);
    if (!found.lock || held.start < found.lock->start) found.lock = held;
    return true;
  });
  return found;
}

std::optional<FileLock> LockSet::find_conflict(const FileLock& wanted) {
  auto found = state_.read([&](const State& state) { return state.find_obstacle(wanted); });
  if (found.is_sure) return found.lock;
  auto state = state_.lock();
  state->recall_leases(wanted);
  return copy_of(state->first_in_way(wanted));
}

std::optional<FileLock> LockSet::find_own(const FileLock& range) {
  auto state = state_.lock();
  state->recall_leases(range);
  return copy_of(state->first_own(range.owner, range.start, range.end));
}

std::optional<FileLock> LockSet::next_after(FileLock& place) {
  using Found = std::optional<std::pair<FileLock, FileLock>>;
  Found found = state_.read([&](const State& state) -> Found {
    const Held* held = state.owners.lower_bound(std::pair(place.owner, place.end + 1));
    if (!held) return {};
    return {{*held, held->is_lease ? held->in_use() : FileLock(*held)}};
  });
  if (!found) return {};
  place = found->first;
  return found->second;
}

Result<bool> LockSet::may_change(const FileLock& wanted) {
  return state_.read([&](const State& state) -> Result<bool> {
    if (state.owners.empty()) return wanted.type != F_UNLCK;
    const Held* own = state.first_own(wanted.owner, wanted.start, wanted.end);
    if (wanted.type == F_UNLCK) return own != nullptr;
    if (state.find_obstacle(wanted).lock) return Error(EAGAIN);
    return !own || own->is_lease || own->type != wanted.type || !own->covers(wanted);
  });
}

// Changing.

void LockSet::State::add(Held* held) {
  tree_for(*held).insert(held);
  owners.insert(held);
  lease_count += held->is_lease;
}

void LockSet::State::remove(Held* held) {
  tree_for(*held).remove(held);
  owners.remove(held);
  lease_count -= held->is_lease;
}

// The owner's locks at either edge are merged with the new one, or else cut short.
Result<> LockSet::State::replace(FileLock wanted) {
  const Held* first = first_own(wanted.owner, 0, FileLock::kEndOfFile);
  bool has_moved = first && first->is_lease;
  recall_leases(wanted);
  if (first_in_way(wanted)) return Error(EAGAIN);
  std::array<Held*, 3> made{};
  size_t count = 0;
  auto make = [&](const FileLock& like, u64 start, u64 end) {
    made[count++] = new Held({like.kind, like.type, like.pid, like.owner, start, end}, tickets++);
  };
  auto own_at = [&](u64 byte) { return first_own(wanted.owner, byte, byte + 1); };

  if (const Held* before = wanted.start > 0 ? own_at(wanted.start - 1) : nullptr) {
    if (before->type == wanted.type) wanted.start = before->start;
    if (before->type != wanted.type && before->end > wanted.start)
      make(*before, before->start, wanted.start);
  }
  if (const Held* after = wanted.end < FileLock::kEndOfFile ? own_at(wanted.end) : nullptr) {
    if (after->type == wanted.type) wanted.end = after->end;
    if (after->type != wanted.type && after->start < wanted.end)
      make(*after, wanted.end, after->end);
  }
  if (wanted.type != F_UNLCK) make(wanted, wanted.start, wanted.end);

  std::span parts(made.data(), count);
  if (!std::ranges::all_of(parts, std::identity())) [[unlikely]] {
    for (Held* part : parts) delete part;
    return Error(ENOLCK);
  }
  while (Held* old = first_own(wanted.owner, wanted.start, wanted.end)) remove(old), old->retire();
  for (Held* part : parts) {
    if (part == parts.back() && wanted.type != F_UNLCK) offer_lease(*part, has_moved);
    add(part);
  }
  return {};
}

Result<> LockSet::try_set(const FileLock& wanted) {
  auto state = state_.lock();
  TRY(state->replace(wanted));
  if (!state->waiters.empty()) state->wake_waiters(wanted.start, wanted.end);
  return {};
}

[[gnu::noinline]] void LockSet::release_all(FileLock::Owner owner) {
  FileLock everything = {.owner = owner};
  if (*may_change(everything)) static_cast<void>(try_set(everything));  // it needs no memory
}

[[gnu::noinline]] void LockTable::release_all(const File* file) {
  ranges.release_all(FileLock::owner_for(*file));
  flocks.release_all(FileLock::owner_for(*file));
}

// Waiting.

// If any lock is in the way of a queue, only a waiter with the same owner has a chance.
LockSet::Waiter* LockSet::State::next_to_proceed(Waiter& first) const {
  FileLock wanted = {.type = first.type, .start = first.start, .end = first.end};
  const Held* held = first_in_way(wanted);
  if (!held) return &first;
  Waiter* own = waiting_owners.lower_bound(
      std::array<u64, 5>{held->owner, wanted.start, wanted.end, wanted.type, 0});
  return own && own->queue() == first.queue() && !first_in_way(*own) ? own : nullptr;
}

[[gnu::noinline]] void LockSet::State::wake_waiters(u64 start, u64 end) const {
  Waiter* first = nullptr;
  auto is_done = [&](const Waiter& waiter) { return first && waiter.queue() <= first->queue(); };
  while ((first = waiters.first_overlapping(start, end, [](auto&) { return true; }, is_done))) {
    Waiter* next = next_to_proceed(*first);
    if (next && !next->is_woken.exchange(true)) wake(next->thread);
  }
}

Result<> LockSet::set(const FileLock& wanted) {
  Waiter self(wanted, *this);
  if (auto state = state_.lock(); true) {
    state->recall_leases(wanted);
    self.ticket = state->tickets++;
    state->waiters.insert(&self);
    state->waiting_owners.insert(&self);
  }
  AtExit leave([&] {
    LockSleepers::leave(self);
    auto state = state_.lock();
    state->waiters.remove(&self);
    state->waiting_owners.remove(&self);
    state->wake_waiters(wanted.start, wanted.end);
  });
  for (;;) {
    if (Result<> outcome = try_set(wanted); outcome.error() != EAGAIN) return outcome;
    if (wanted.kind == FileLock::Kind::kRecord) TRY(LockSleepers::join(self));
    TRY(sleep_for_condition([&] { return self.is_woken.exchange(false); }, kForever,
                            Interrupt::kAnySignal));
  }
}
