// Mapping a stack takes a lock of the whole machine's, and unmapping one has every core flush its
// TLB, so each core keeps spares. Threads often end on another core than the one that made them. A
// core with enough spares therefore returns stacks to the cores that last gave them out, a few at
// a time.
#include "kernel/mem/stack.hh"

#include "kernel/arch/cpu/core.hh"
#include "kernel/mem/vmalloc.hh"
#include "kernel/mem/vmstat.hh"
#include "kernel/sync/spinlock.hh"

namespace {

// The checked kernels have larger frames.
constexpr size_t kStackPages = kChecked ? 6 : 5, kStackBytes = kStackPages * kPageSize;

template <size_t kCapacity>
class Stacks {
 public:
  u8* take() { return count_ > 0 ? tops_[--count_] : nullptr; }
  bool add(u8* top) {
    if (count_ == kCapacity) return false;
    tops_[count_++] = top;
    return true;
  }

 private:
  size_t count_ = 0;
  std::array<u8*, kCapacity> tops_{};
};
PER_CORE PerCore<Stacks<16>> spares;
PER_CORE PerCore<Stacks<8>> outgoing;

struct alignas(kCacheLine) Returned {
  Guarded<Stacks<64>> stacks;
};
PER_CORE PerCore<Returned> returned;

u8* take_returned() { return returned->stacks.lock()->take(); }

// It is kept in the stack's last word, which only an overflow would reach.
unsigned& home_of(u8* top) { return *reinterpret_cast<unsigned*>(top - kStackBytes); }

u8* map_stack() {
  u8* bottom = vmalloc(kStackPages);
  if (!bottom) return nullptr;
  vmstat.stack_pages.add(kStackPages);
  return bottom + kStackBytes;
}

void unmap_stack(u8* top) {
  vmstat.stack_pages.add(-i64{kStackPages});
  vfree(top - kStackBytes);
}

}  // namespace

u8* allocate_stack() {
  u8* top = spares->take() ?: outgoing->take() ?: take_returned() ?: map_stack();
  if (top) home_of(top) = this_core();
  return top;
}

void free_stack(u8* top) {
  if (spares->add(top) || outgoing->add(top)) return;
  for (; top; top = outgoing->take()) {
    if (!returned.on(home_of(top)).stacks.lock()->add(top)) unmap_stack(top);
  }
}

void drain_stack_cache() {
  while (u8* top = spares->take() ?: outgoing->take() ?: take_returned()) unmap_stack(top);
}
