// Unmapping without interrupting anyone.
//
// The call only marks the pages as lingering: they take no more faults, and their addresses are
// not handed out. A grace period later they leave the other cores' page tables. Those cores flush
// their TLBs as they pass an epoch, so after a second grace period the pages are freed.
#include "vm/space/locked_range.hh"

using Kind = PageState::Kind;

class DeferredUnmap final : public Retirable, public SlabAllocated<DeferredUnmap> {
 public:
  DeferredUnmap(WeakSpace& anchor, Range range) : weak_self_(anchor), range_(range) {}
  ~DeferredUnmap() override = default;

 private:
  void reclaim() override {
    Ref<AddressSpace> space = weak_self_->upgrade();
    size_t freed = PageTable::free_tables(unlinked_);
    if (space && !take_next_step(*space, freed)) return retire();
    delete this;
  }

  // Returns true after the last. A step that runs out of memory is taken again.
  bool take_next_step(AddressSpace& space, size_t freed_tables) {
    LockedRange locked(space, range_);
    locked.usage.overhead -= freed_tables;
    Range stretch = {range_.first, range_.first};
    while (!(stretch = next_stretch(locked, stretch.end)).empty()) {
      if (!(withdrawn_ ? locked.unmap(stretch) : withdraw_lazily(locked, stretch))) return false;
    }
    return std::exchange(withdrawn_, true);
  }

  // The program may have mapped over parts of the range since.
  Range next_stretch(const LockedRange& locked, u64 from) const {
    Range stretch;
    if (from == range_.end) return stretch;
    locked.for_each({from, range_.end}, [&](Range run, PageState state) {
      if (state.kind() != Kind::kUnmapping) return;
      if (stretch.empty()) stretch = run;
      if (stretch.end == run.first) stretch.end = run.end;
    });
    return stretch;
  }

  Result<> withdraw_lazily(LockedRange& locked, Range stretch) {
    TRY(locked.carve(stretch));
    locked.for_each_table(locked.survey(stretch).users, [&](PageTable& table) {
      if (!table.clear(stretch, unlinked_, locked.usage.file)) return;
      if (table.loaded_here()) return paging::flush_tlb();
      if (auto core = table.loaded_on()) flush_eventually(*core);
    });
    u64 now = epoch::now();
    locked.update(stretch, [&](Range, PageState state) {
      state.set_flags(now);
      return state;
    });
    return {};
  }

  const Ref<WeakSpace> weak_self_;
  const Range range_;
  bool withdrawn_ = false;
  PageList unlinked_;
};

Result<> AddressSpace::unmap_eventually(Range range) {
  if (!threaded()) return unmap(range);
  if (has_settled(range, [](Range, PageState state) { return !state.mapped(); })) return {};

  LockedRange locked(*this, range);
  if (locked.survey(range).users.at_most(this_core())) {
    TRY(locked.unmap(range));
    reuse_addresses(range);
    return {};
  }

  TRY(locked.cut(range));
  TRY(or_no_memory(new DeferredUnmap(*weak_self_, range)))->retire();
  locked.withdraw(range, {.users = SmallCoreSet::only(this_core())});
  locked.update(range, [&](Range run, PageState state) {
    if (!state.mapped()) return state;
    locked.count_mapped(state, -run.size());
    state.set_kind(Kind::kUnmapping);
    return state;
  });
  return {};
}
