// What an address space uses, and the most that it has used.
//
// Each core keeps its own counts, and how high they have been. Without threads there is one set
// of them, so the peaks are exact. With threads the counts must be added up before they fall,
// and that reads every core's line. So a core does it only when its own count has fallen by more
// than a batch, and not if it has just done so for as large a fall. A peak can therefore be too
// low, by up to that fall for each core, but never too high.
#include "kernel/time/units.hh"
#include "vm/space/steps.hh"

[[gnu::noinline]] void AddressSpace::account_remotely(PageCounts change) {
  if (std::min(change.mapped, change.in_memory()) < -kPeakBatch) raise_peaks({});
  for (auto field : {&PageCounts::mapped, &PageCounts::data, &PageCounts::resident,
                     &PageCounts::file, &PageCounts::overhead}) {
    if (change.*field) std::atomic_ref(remote_counts_.*field).fetch_add(change.*field, relaxed);
  }
}

u64 AddressSpace::total(i64 PageCounts::* field) const {
  i64 sum = remote_counts_.*field + sole_state_.counts.*field;
  if (threaded()) {
    for (const CoreState& state : core_states_) sum += state.counts.*field;
  }
  return std::max<i64>(sum, 0);
}

[[gnu::noinline]] void AddressSpace::note_fall(Watermark& mark, i64 level, PageCounts change) {
  constexpr Nanoseconds kRest = 64 * kMillisecond;
  Nanoseconds now = monotonic_now();
  i64 fall = mark.high - level;
  if (fall <= mark.last_fall && now - mark.last_time < kRest) return;
  mark = {level, fall, now};
  raise_peaks(change);
}

// To the sizes before the change, if that was a fall.
AddressSpace::Sizes AddressSpace::raise_peaks(PageCounts change) {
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
  return {static_cast<u64>(sole_state_.mapped_mark.high),
          static_cast<u64>(sole_state_.in_memory_mark.high)};
}

AddressSpace::Residency AddressSpace::residency(Range range) {
  Residency sum;
  visit_in_steps(range, [&](LockedRange& locked, Range part) { locked.add_residency(part, sum); });
  return sum;
}

void LockedRange::add_residency(Range range, AddressSpace::Residency& sum) const {
  bool has_file = false;
  u64 contiguous = 0, next_frame = 0;
  for_each(range, [&](Range run, PageState state) {
    has_file |= static_cast<bool>(state.file);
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
  for_each_table(survey_cores(range).cores,
                 [&](PageTable& table) { sum.file += table.count_file_pages(range); });
}
