// Unmapping without interrupting anyone.
//
// The call only marks the pages as being unmapped: they take no more faults, and their addresses
// are not handed out. A grace period later they leave the other cores' page tables. Those cores
// flush their TLBs as they pass an epoch, so after a second grace period the pages are freed.
#include "vm/space/steps.hh"

using Kind = PageState::Kind;

class DeferredUnmap final : public Retirable, public SlabAllocated<DeferredUnmap>, private Work {
 public:
  DeferredUnmap(WeakSpace& space, Range range) : space_(space), range_(range) {}
  ~DeferredUnmap() override = default;

 private:
  // A few pages are not worth a switch to the worker.
  void reclaim() override {
    constexpr u64 kFewPages = 8;
    range_.size() <= kFewPages ? run() : queue();
  }

  // A stage that runs out of memory is taken again.
  void run() override {
    Ref<AddressSpace> space = space_->upgrade();
    size_t freed = PageTable::free_tables(unlinked_);
    if (space && !(take_next_stage(*space, freed) && std::exchange(withdrawn_, true)))
      return retire();
    delete this;
  }

  // The program may have mapped over parts of the range since.
  Result<> take_next_stage(AddressSpace& space, size_t freed_tables) {
    Result<> outcome;
    space.visit_in_steps(range_, [&](LockedRange& locked, Range part) {
      locked.counts.overhead -= std::exchange(freed_tables, 0);
      while (outcome && !part.empty()) {
        Range run = {end_of_run(locked, part, false), part.end};
        part.first = run.end = end_of_run(locked, run, true);
        if (!run.empty()) outcome = withdrawn_ ? locked.unmap(run) : withdraw_lazily(locked, run);
      }
    });
    return outcome;
  }

  static u64 end_of_run(const LockedRange& locked, Range range, bool being_unmapped) {
    while (!range.empty()) {
      auto [state, keys] = locked.get_run(range.first);
      if ((state.kind() == Kind::kUnmapping) != being_unmapped) return range.first;
      range.first = keys.end;
    }
    return range.end;
  }

  Result<> withdraw_lazily(LockedRange& locked, Range run) {
    TRY(locked.carve(run));
    locked.for_each_table(locked.survey(run).cores, [&](PageTable& table) {
      tlb::Pages taken = table.clear(run, unlinked_, locked.counts.file);
      if (!taken) return;
      if (table.loaded_here()) return tlb::flush_pages(taken);
      if (auto core = table.note_removal()) flush_eventually(*core);
    });
    u64 now = epoch::now();
    locked.update(run, [&](Range, PageState state) {
      state.set_flags(now);
      return state;
    });
    return {};
  }

  const Ref<WeakSpace> space_;
  const Range range_;
  bool withdrawn_ = false;
  PageList unlinked_;
};

Result<> AddressSpace::unmap_eventually(Range range) {
  if (!threaded()) return unmap(range);
  if (has_settled(range, [](Range, PageState state) { return !state.mapped(); })) return {};

  bool is_free_now = true;
  TRY(change_in_steps(range, [&](LockedRange& locked, Range part) -> Result<> {
    if (locked.survey(part).cores.at_most(this_core())) return locked.unmap(part);
    is_free_now = false;
    TRY(locked.cut(part));
    TRY(or_no_memory(new DeferredUnmap(*weak_self_, part)))->retire();
    locked.withdraw(part, {.cores = SmallCoreSet::only(this_core())});
    locked.update(part, [&](Range run, PageState state) {
      if (!state.mapped()) return state;
      locked.count_mapped(state, -run.size());
      state.set_kind(Kind::kUnmapping);
      return state;
    });
    return {};
  }));
  if (is_free_now) reuse_addresses(range);
  return {};
}
