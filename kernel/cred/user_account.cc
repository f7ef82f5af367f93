#include "kernel/cred/user_account.hh"

#include "kernel/mem/page.hh"
#include "kernel/sync/spinlock.hh"

namespace {

struct alignas(kCacheLine) Bucket {
  Guarded<List<UserAccount, &UserAccount::link>> accounts;
};

Bucket& bucket_of(u32 user) {
  constexpr unsigned kBits = 7;
  static constinit std::array<Bucket, 1 << kBits> buckets;
  return buckets[hash_word(user, kBits)];
}

}  // namespace

u64 default_user_limit() {
  constexpr u64 kPagesEach = 64;
  return memory_usage().total_pages / kPagesEach;
}

// Under the default limit, the estimate is enough until half is in use.
UserAccount::UserAccount(u32 user, HeapArray<Core> cores)
    : Refcounted(Mode::kScalable),
      user_(user),
      batch_(default_user_limit() / (2 * cores.size()) + 1),
      cores_(std::move(cores)) {
  expect_long_life();
}

Result<Ref<UserAccount>> UserAccount::of(u32 user) {
  auto find = [user](auto& accounts) -> Ref<UserAccount> {
    for (UserAccount& account : *accounts) {
      if (account.user_ == user && account.try_ref()) return Ref<UserAccount>::adopt(&account);
    }
    return nullptr;
  };
  if (auto accounts = bucket_of(user).accounts.lock(); Ref<UserAccount> found = find(accounts))
    return found;

  HeapArray<Core> cores = TRY(HeapArray<Core>::create(core_count()));
  auto accounts = bucket_of(user).accounts.lock();
  if (Ref<UserAccount> found = find(accounts)) return found;
  accounts->push_front(TRY(or_no_memory(new UserAccount(user, std::move(cores)))));
  return Ref<UserAccount>::adopt(accounts->front());
}

void UserAccount::expire() { bucket_of(user_).accounts.lock()->remove(this); }

[[gnu::noinline]] u64 UserAccount::count(Resource resource) const {
  std::atomic_thread_fence(std::memory_order_seq_cst);  // of two that have added, one sees both
  i64 sum = 0;
  for (const Core& core : cores_) sum += core.shares[resource].count.load(relaxed);
  return std::max<i64>(sum, 0);
}
