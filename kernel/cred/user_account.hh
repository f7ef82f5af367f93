// What one real user has in use, over all processes, for the limits that Linux counts so.
//
// Each core counts in a line of its own, and tells a shared estimate only when it has drifted by a
// batch. A limit that is far off is checked against the estimate, and a near one against the sum.
#pragma once

#include "kernel/lib/list.hh"
#include "kernel/mem/slab.hh"
#include "kernel/sync/refcache.hh"

// Of tasks, and of queued signals. As on Linux, it follows the size of memory.
u64 default_user_limit();

class UserAccount final : public Refcounted, public SlabAllocated<UserAccount> {
 public:
  enum Resource : u8 { kTasks, kSignals, kFilesInFlight, kWatchers, kWatches, kResources };

  static Result<Ref<UserAccount>> of(u32 user);

  void add(Resource resource, i64 change) {
    Share& own = cores_[this_core()].shares[resource];
    i64 count = own.count.load(relaxed) + change;
    own.count.store(count, relaxed);
    if (static_cast<u64>(count - own.told + batch_) > 2 * batch_) [[unlikely]]
      estimates_[resource].fetch_add(count - std::exchange(own.told, count), relaxed);
  }
  bool exceeds(Resource resource, u64 limit) const {
    u64 at_most = estimates_[resource].load(relaxed) + batch_ * cores_.size();
    return at_most > limit && count(resource) > limit;
  }
  // Reads a line of every core's.
  u64 count(Resource resource) const;

  ListLink<UserAccount> link;

 private:
  struct Share {
    std::atomic<i64> count = 0;
    i64 told = 0;
  };
  struct alignas(kCacheLine) Core {
    std::array<Share, kResources> shares;
  };

  UserAccount(u32 user, HeapArray<Core> cores);
  void expire() override;

  u32 user_;
  u64 batch_;
  HeapArray<Core> cores_;
  std::array<std::atomic<i64>, kResources> estimates_{};
};

// One unit of a resource, which counts against a user for as long as this lasts.
template <UserAccount::Resource kResource>
class Charge {
 public:
  constexpr Charge() = default;
  explicit Charge(UserAccount& account) : account_(account) { account.add(kResource, 1); }
  Charge(Charge&&) noexcept = default;
  Charge& operator=(Charge other) noexcept {
    std::swap(account_, other.account_);
    return *this;
  }
  ~Charge() {
    if (account_) account_->add(kResource, -1);
  }

  bool exceeds(u64 limit) const { return account_ && account_->exceeds(kResource, limit); }

 private:
  Ref<UserAccount> account_;
};

using TaskCharge = Charge<UserAccount::kTasks>;
using SignalCharge = Charge<UserAccount::kSignals>;
