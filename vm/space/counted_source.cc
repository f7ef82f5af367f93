#include "vm/space/counted_source.hh"

#include "kernel/mem/slab.hh"

CountedSource::~CountedSource() { free_object(other_counts_.load(relaxed)); }

CountedSource::Counts& CountedSource::own_counts() {
  if (this_core() == home_core_) return home_counts_;
  Counts* counts = other_counts_.load();
  if (!counts) {
    auto* made = static_cast<Counts*>(allocate_bytes(core_count() * sizeof(Counts)));
    if (!made) return home_counts_;
    for (unsigned core = 0; core < core_count(); core++) ::new (&made[core]) Counts;
    if (other_counts_.compare_exchange_strong(counts, made)) return made[this_core()];
    free_object(made);
  }
  return counts[this_core()];
}

u64 CountedSource::sum(std::atomic<u64> Counts::* field) const {
  u64 total = home_counts_.*field;
  const Counts* others = other_counts_.load();
  for (const Counts& counts : std::span(others, others ? core_count() : 0)) total += counts.*field;
  return total;
}

// A mapping whose end is counted was made before that, and so before the second sum.
u64 CountedSource::mappings() const {
  u64 ended = sum(&Counts::ended);
  return sum(&Counts::made) - ended;
}
