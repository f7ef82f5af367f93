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

class alignas(kCacheLine) MemberTable {
 public:
  // These two are called under the lock.
  void add(Process& process) {
    Bucket& bucket = bucket_of(process.group()->id());
    bucket.members.push_back(&process);
    bucket.occupied.store(true, relaxed);
  }
  void remove(Process& process) {
    Bucket& bucket = bucket_of(process.group()->id());
    bucket.members.remove(&process);
    bucket.occupied.store(!bucket.members.empty(), relaxed);
  }

  bool any(i64 group, auto test) {
    Bucket& bucket = bucket_of(group);
    if (!bucket.occupied.load(relaxed)) return false;
    Holding holding(lock);
    for (ChildLink& link : bucket.members) {
      auto& process = static_cast<Process&>(link);
      if (process.group()->id() == group && !process.is_reaped() && test(process)) return true;
    }
    return false;
  }

  SpinLock lock;

 private:
  static constexpr unsigned kBits = 9;
  struct Bucket {
    List<ChildLink, &ChildLink::member> members;
    std::atomic<bool> occupied;
  };
  Bucket& bucket_of(i64 group) { return buckets_[hash_half_word(group, kBits)]; }

  alignas(kCacheLine) std::array<Bucket, 1 << kBits> buckets_;
};
PER_CORE PerCore<MemberTable> member_tables;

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

void add_member(Process& process) {
  MemberTable& table = member_tables.on(process.home_core);
  Holding holding(table.lock);
  table.add(process);
  process.is_member = true;
}

void change_group(Process& process, Ref<ProcessGroup> group) {
  MemberTable& table = member_tables.on(process.home_core);
  Holding holding(table.lock);
  if (process.is_member) table.remove(process);
  process.set_group(std::move(group));
  if (process.is_member) table.add(process);
}

void remove_member(Process& process) {
  MemberTable& table = member_tables.on(process.home_core);
  Holding holding(table.lock);
  table.remove(process);
  process.is_member = false;
}

bool any_member(i64 group, bool (*test)(Process&, void*), void* context) {
  for (unsigned core = 0; core < core_count(); core++) {
    if (member_tables.on(core).any(group, [&](Process& member) { return test(member, context); }))
      return true;
  }
  return false;
}
