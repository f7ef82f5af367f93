#include "kernel/mem/stack.hh"

#include "kernel/arch/cpu/core.hh"
#include "kernel/mem/vmalloc.hh"
#include "kernel/mem/vmstat.hh"

namespace {

constexpr size_t kStackPages = 6, kStackBytes = kStackPages * kPageSize;

struct Spares {
  std::array<u8*, 16> tops;
  size_t count;
};
PER_CORE PerCore<Spares> spares;

void unmap_stack(u8* top) {
  vmstat.stack_pages.add(-i64{kStackPages});
  vfree(top - kStackBytes);
}

}  // namespace

u8* allocate_stack() {
  Spares& own = *spares;
  if (own.count > 0) return own.tops[--own.count];
  u8* bottom = vmalloc(kStackPages);
  if (!bottom) return nullptr;
  vmstat.stack_pages.add(kStackPages);
  return bottom + kStackBytes;
}

void free_stack(u8* top) {
  Spares& own = *spares;
  if (own.count == own.tops.size()) return unmap_stack(top);
  own.tops[own.count++] = top;
}

void drain_stack_cache() {
  for (Spares& own = *spares; own.count > 0;) unmap_stack(own.tops[--own.count]);
}
