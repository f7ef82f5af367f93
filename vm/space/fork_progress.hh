// How far a long fork has got, and what has changed behind it. fork.cc explains.
#pragma once

#include "kernel/mem/slab.hh"
#include "kernel/sync/spinlock.hh"
#include "vm/radix/radix_array.hh"

class ForkProgress final : public Retirable, public SlabAllocated<ForkProgress> {
 public:
  ~ForkProgress() override = default;

  // The caller of these has the pages locked.
  void note_copied(u64 end) { state_.lock()->copied_end = end; }
  [[gnu::cold]] void note_change(Range range);

  // Some range that has changed since it was copied, which is then forgotten.
  std::optional<Range> take_stale();

 private:
  struct State {
    u64 copied_end = 0;
    std::array<Range, 32> stale;  // when it is full, the nearest one grows
    size_t count = 0;
  };
  Guarded<State> state_;
};
