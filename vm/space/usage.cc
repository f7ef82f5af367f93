// What an address space uses, and the most that it has used.
//
// Each core_state keeps its own counts, and how high they have been. Without threads there is one
// core_state, so the peaks are exact. With threads the counts must be added up before they fall,
// and that reads every core's line. So a core does it only when its own count has fallen by more
// than a batch, and not if it has just done so for as large a fall. A peak can therefore be too
// low, by up to that fall for each core, but never too high.
#include "kernel/time/units.hh"
#include "vm/space/locked_range.hh"

[[gnu::noinline]] void AddressSpace::account_as_visitor(Usage change) {
  if (std::min(change.mapped, change.in_memory()) < -kPeakBatch) raise_peaks({});
  for (auto field :
       {&Usage::mapped, &Usage::data, &Usage::resident, &Usage::file, &Usage::overhead}) {
    if (change.*field) std::atomic_ref(visitors_usage_.*field).fetch_add(change.*field, relaxed);
  }
}

u64 AddressSpace::total(i64 Usage::* field) const {
  i64 sum = visitors_usage_.*field + sole_state_.usage.*field;
  if (threaded()) {
    for (const CoreState& core_state : core_states_) sum += core_state.usage.*field;
  }
  return std::max<i64>(sum, 0);
}

[[gnu::noinline]] void AddressSpace::note_fall(Watermark& mark, i64 level, Usage change) {
  constexpr Nanoseconds kRest = 64 * kMillisecond;
  Nanoseconds now = monotonic_now();
  i64 fall = mark.high - level;
  if (fall <= mark.last_fall && now - mark.last_time < kRest) return;
  mark = {level, fall, now};
  raise_peaks(change);
}

// To the sizes before the change, if that was a fall.
AddressSpace::Sizes AddressSpace::raise_peaks(Usage change) {
  auto raise = [](std::atomic<u64>& peak, u64 size) {
    u64 old = peak.load(relaxed);
    while (old < size && !peak.compare_exchange_weak(old, size, relaxed)) continue;
    return std::max(old, size);
  };
  return {raise(mapped_peak_, mapped_pages() - std::min<i64>(change.mapped, 0)),
          raise(in_memory_peak_,
                resident_pages() + file_pages() - std::min<i64>(change.in_memory(), 0))};
}

AddressSpace::Sizes AddressSpace::peaks() {
  if (threaded()) return raise_peaks({});
  return {static_cast<u64>(visitors_usage_.mapped + sole_state_.mapped_mark.high),
          static_cast<u64>(visitors_usage_.in_memory() + sole_state_.in_memory_mark.high)};
}

u64 AddressSpace::end_of_step(u64 page) const {
  constexpr u64 kStepPages = RadixArray<PageState>::kFanOut * RadixArray<PageState>::kFanOut;
  return round_up(pages_.peek_run(page).keys.end, kStepPages);
}

[[gnu::flatten]] void AddressSpace::add_residency(Range range, Residency& sum) {
  LockedRange locked(*this, range);
  bool has_file = false;
  u64 contiguous = 0, next_frame = 0;
  locked.for_each(range, [&](Range run, PageState state) {
    has_file |= state.view != nullptr;
    if (!state.frame() || !state.mapped()) return;
    u64 owners = state.owners(run.first), frame = state.private_page(run.first)->frame();
    sum.anonymous += run.size();
    if (owners > 1) sum.shared_anonymous += run.size();
    sum.anonymous_share += run.size() * kPageSize / owners;

    if (run.first % kLargePages == 0 || frame != next_frame) contiguous = 0;
    if (state.is_chunk() && (frame - run.first) % kLargePages == 0) contiguous += run.size();
    if (contiguous == kLargePages) sum.large += kLargePages;
    next_frame = frame + run.size();
  });
  if (!has_file) return;
  locked.for_each_table(locked.survey_users(range).users,
                        [&](PageTable& table) { sum.file += table.count_file_pages(range); });
}
