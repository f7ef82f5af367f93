// Those who want a commit queue for it. One of them leads, and serves all who came before it began.
#include "fs/ext4/committer.hh"

namespace ext4 {

Result<> Committer::commit() {
  u64 begun = begun_;
  if ((!has_finished(begun) || !is_idle() || begun_ != begun) && await_turn()) lead();
  return Error(volume_.has_failed() ? EIO : 0);
}

void Committer::Waiter::give(Role next) {
  Thread& sleeper = thread;
  role.store(next, release);  // from here on, the waiter may be gone
  wake(sleeper);
}

// False if a commit that began meanwhile has served the caller.
bool Committer::await_turn() {
  Waiter self;
  {
    auto queue = queue_.lock();
    if (!std::exchange(queue->has_leader, true)) return true;
    queue->waiters.push_back(&self);
    queue->length++;
  }
  while (self.role.load(acquire) == Waiter::Role::kWaiting) sleep_until();  // pairs with give()
  for (Waiter* next = self.others; Waiter* other = next; yield_point()) {
    next = Waiters::after(other);
    other->give(Waiter::Role::kServed);
  }
  return self.role.load(relaxed) == Waiter::Role::kLeading;
}

// While a crowd waits, the leader stays for a few more commits: its caches hold the metadata.
void Committer::lead() {
  constexpr unsigned kMostCommits = 16;
  for (unsigned made = 1; lead_once(made < kMostCommits);) made++;
}

// True if the caller is still the leader.
bool Committer::lead_once(bool may_stay) {
  constexpr unsigned kCrowd = 4;
  Waiters served;
  {
    Holding locked(volume_.mutex);
    {
      auto queue = queue_.lock();
      served.take_all_from(queue->waiters);
      queue->length = 0;
    }
    commit_logs();
  }
  Waiter* successor = nullptr;
  {
    auto queue = queue_.lock();
    may_stay &= queue->length >= kCrowd;
    if (!may_stay) successor = queue->waiters.pop_front();
    queue->has_leader = may_stay || successor;
  }
  if (successor) successor->give(Waiter::Role::kLeading);
  if (Waiter* first = served.front()) {
    first->others = Waiters::after(first);
    first->give(Waiter::Role::kServed);
  }
  return may_stay;
}

}  // namespace ext4
