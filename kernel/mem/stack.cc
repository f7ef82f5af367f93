#include "kernel/mem/stack.hh"

#include "kernel/arch/core.hh"
#include "kernel/mem/vmalloc.hh"

namespace {

constexpr size_t kStackPages = 6, kStackBytes = kStackPages * kPageSize;

struct Spares {
  std::array<u8*, 16> tops;
  size_t count;
};
PER_CORE PerCore<Spares> spares;

}  // namespace

u8* allocate_stack() {
  Spares& own = *spares;
  if (own.count > 0) return own.tops[--own.count];
  u8* bottom = vmalloc(kStackPages);
  return bottom ? bottom + kStackBytes : nullptr;
}

void free_stack(u8* top) {
  Spares& own = *spares;
  if (own.count == own.tops.size()) return vfree(top - kStackBytes);
  own.tops[own.count++] = top;
}

void drain_stack_cache() {
  for (Spares& own = *spares; own.count > 0;) vfree(own.tops[--own.count] - kStackBytes);
}
