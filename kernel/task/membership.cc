#include "kernel/task/membership.hh"

#include "kernel/arch/cpu/core.hh"

namespace {

// Turns come in order of arrival, so a stream of freezes cannot starve a change.
struct alignas(kCacheLine) TicketLock {
  void lock() {
    u32 ticket = next.fetch_add(1);
    while (serving.load(acquire) != ticket) relax();  // pairs with unlock()
  }
  void unlock() { serving.store(serving.load(relaxed) + 1, release); }
  bool held() const {
    u32 turn = serving.load();
    return next.load() != turn;
  }

  std::atomic<u32> next, serving;
};
constinit TicketLock freezes;

struct alignas(kCacheLine) Flag {
  std::atomic<bool> raised;
};
PER_CORE PerCore<Flag> changing;

[[gnu::noinline, gnu::cold]] void wait_to_change() {
  changing->raised.store(false, release);
  freezes.lock();
  changing->raised.store(true, relaxed);
  freezes.unlock();
}

}  // namespace

// Each side writes and then reads, sequentially consistently, so one of them sees the other.
MembershipFreeze::MembershipFreeze() {
  freezes.lock();
  for (unsigned core = 0; core < core_count(); core++) {
    while (changing.on(core).raised.load()) relax();
  }
}

MembershipFreeze::~MembershipFreeze() { freezes.unlock(); }

MembershipChange::MembershipChange() {
  changing->raised.store(true);
  if (freezes.held()) wait_to_change();
}

MembershipChange::~MembershipChange() { changing->raised.store(false, release); }
