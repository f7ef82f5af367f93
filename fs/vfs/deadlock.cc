#include "fs/vfs/deadlock.hh"

alignas(kCacheLine) constinit Guarded<LockSleepers::Sleepers> LockSleepers::sleepers_;

bool LockSleepers::closes_cycle(const Sleepers& sleepers, const Waiter& newcomer) {
  constexpr int kMostSleepers = 32, kMostLocks = 1024;
  std::array<const Waiter*, kMostSleepers> reached = {&newcomer};
  int count = 1, locks_seen = 0;

  auto sleeper_of = [&](FileLock::Owner owner) {
    const Waiter* found =
        sleepers.lower_bound(std::pair<FileLock::Owner, const Waiter*>(owner, {}));
    return found && found->owner == owner ? found : nullptr;
  };
  auto is_of_interest = [&](const FileLock& lock) {
    if (lock.owner == newcomer.owner || ++locks_seen > kMostLocks) return true;
    const Waiter* sleeper = sleeper_of(lock.owner);
    return sleeper && std::count(reached.begin(), reached.begin() + count, sleeper) == 0;
  };

  for (int next = 0; next < count; next++) {
    const Waiter& waiter = *reached[next];
    auto find = [&](const LockSet::State& state) {
      return LockSet::copy_of(state.first_in_way(waiter, is_of_interest));
    };
    while (std::optional<FileLock> lock = waiter.locks.state_.read(find)) {
      if (lock->owner == newcomer.owner) return true;
      if (locks_seen > kMostLocks) return false;
      if (count == kMostSleepers) break;
      reached[count++] = sleeper_of(lock->owner);
    }
  }
  return false;
}

Result<> LockSleepers::join(Waiter& waiter) {
  auto sleepers = sleepers_.lock();
  if (waiter.is_sleeper) sleepers->remove(&waiter);
  waiter.is_sleeper = !closes_cycle(*sleepers, waiter);
  if (!waiter.is_sleeper) return Error(EDEADLK);
  sleepers->insert(&waiter);
  return {};
}

void LockSleepers::leave(Waiter& waiter) {
  if (waiter.is_sleeper) sleepers_.lock()->remove(&waiter);
}
