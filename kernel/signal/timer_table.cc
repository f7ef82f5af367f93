#include "kernel/signal/timer_table.hh"

#include "kernel/arch/cpu/core.hh"

bool TimerSlot::clear() {
  if (is_empty()) return false;
  auto timer = lock();
  if (!*timer) return false;
  std::exchange(*timer, nullptr)->destroy();
  return true;
}

[[gnu::noinline]] TimerSlot* TimerTable::find_in_later_levels(int id) {
  if (id < 0 || id >= size()) return nullptr;
  unsigned level = std::bit_width(id / kFirstLevel + 1) - 1;
  return &later_levels_[level - 1][id - first_id_of(level)];
}

// Does nothing if another thread has already added to `levels`.
Result<> TimerTable::grow(unsigned levels) {
  if (levels == kMostLevels) return Error(EAGAIN);
  Result<HeapArray<TimerSlot>> level = HeapArray<TimerSlot>::create(kFirstLevel << levels);
  if (!level) return Error(EAGAIN);
  Holding holding(growing_);
  if (levels_.load(relaxed) != levels) return {};
  later_levels_[levels - 1] = level.take();
  levels_.store(levels + 1, release);
  return {};
}

// The newest level is the emptiest, and has half of all the slots.
Result<int> TimerTable::find_empty(Task& creator) {
  constexpr unsigned kProbesForEachLevel = 8;
  // The first thread starts from ID zero, as on Linux.
  u64 origin = creator.tid == creator.process().pid() ? 0 : this_core() + 1;
  for (;;) {
    unsigned levels = levels_.load(acquire);  // pairs with grow()
    for (unsigned level = levels; level-- > 0;) {
      for (unsigned probe = 0; probe < kProbesForEachLevel; probe++) {
        u64 key = origin << 32 | creator.signals.timer_probes++;
        int id = first_id_of(level) + static_cast<int>(hash_word(key, kFirstLevelBits + level));
        if (find(id)->is_empty()) return id;
      }
    }
    TRY(grow(levels));
  }
}
