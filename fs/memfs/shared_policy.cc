#include "fs/memfs/shared_policy.hh"

#include "fs/memfs/file.hh"
#include "kernel/sched/pacer.hh"
#include "vm/radix/radix_range.hh"

[[gnu::noinline]] MemoryPolicy SharedPolicy::at(u64 index) const {
  return index < policies_.keys().end ? policies_.peek(index) : MemoryPolicy();
}

Result<> SharedPolicy::set(Range indices, MemoryPolicy policy) {
  for (indices = indices & policies_.keys(); !indices.empty(); yield_point()) {
    Array::Locked locked(policies_, indices);
    Range part = {indices.first, locked.end_of_step(indices, paced(1024))};
    TRY(locked.carve(part, Use::kObject));
    locked.fill(part, policy);
    indices.first = part.end;
  }
  return {};
}

void SharedPolicy::run() {
  policies_.drain([](MemoryPolicy, u64) {}, yield_point);
  delete this;
}

Result<> MemfsFile::set_policy(Range indices, MemoryPolicy policy) {
  if (backing_ != Backing::kNone) return {};
  if (!shared_policy_.load()) {
    SharedPolicy *made = TRY(or_no_memory(new SharedPolicy)), *none = nullptr;
    if (!shared_policy_.compare_exchange_strong(none, made)) delete made;
  }
  return shared_policy_.load()->set(indices, policy);
}
