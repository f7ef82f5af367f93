#include "kernel/task/deferred_writes.hh"

#include "kernel/arch/mmu/user.hh"
#include "kernel/lib/string.hh"
#include "kernel/sched/completion.hh"

namespace {

// Enough for the largest message. A longer transfer comes up short, and its caller goes on with it.
constexpr u32 kMostWrites = 2048;

Result<> write_when_loaded(u64 address, const HeapArray<u8>& bytes) {
  while (!UserOut<u8>(address).write(bytes.data(), bytes.size())) {
    if (!is_blocked() || !await_blocker()) return Error(EFAULT);
  }
  return {};
}

}  // namespace

bool DeferredWrites::has_page_of(u64 address) const {
  for (const Write* write = writes_.back(); write; write = write->link.previous) {
    if (write->address >> kPageShift == address >> kPageShift) return true;
  }
  return false;
}

Result<> DeferredWrites::add(u64 address, const void* from, size_t size) {
  if (is_flushing_ || count_ == kMostWrites) return Error(EAGAIN);
  auto bytes = TRY(HeapArray<u8>::create(size));
  from ? copy_bytes(bytes.data(), from, size) : zero_bytes(bytes.data(), size);
  writes_.push_back(TRY(or_no_memory(new Write{{}, address, std::move(bytes)})));
  count_++;
  request_attention();
  return {};
}

[[gnu::noinline]] Result<> DeferredWrites::wait_and_write() {
  Ref<Completion> callers_blocker = std::move(current_thread().blocker);
  is_flushing_ = true;
  Result<> outcome;
  for (; Write* write = writes_.pop_front(); yield_point()) {
    if (outcome) outcome = write_when_loaded(write->address, write->bytes);
    delete write;
  }
  count_ = 0;
  is_flushing_ = false;
  current_thread().blocker = std::move(callers_blocker);
  return outcome;
}
