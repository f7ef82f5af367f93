// A locked range of an address space, and the edits that keep its page states, page tables, TLBs,
// pages and file mappings consistent.
//
// The invariant: a page table or TLB holds a page, with some right, only if the page's state gives
// that right and names that table's core. So an edit first withdraws the old entries, and
// only then frees what they pointed to.
#pragma once

#include "kernel/arch/irq/shootdown.hh"
#include "vm/radix/adaptive_range.hh"
#include "vm/space/address_space.hh"
#include "vm/space/fork_progress.hh"
#include "vm/space/spare_claims.hh"

class LockedRange : public AdaptiveArray<PageState>::Locked {
 public:
  LockedRange(AddressSpace& space, Range range) : LockedRange(space, range, Unchanging()) {
    if (ForkProgress* fork = space.fork_progress_.load(acquire)) [[unlikely]]  // pairs with fork.cc
      fork->note_change(range);
  }
  // For a holder that changes nothing that a fork would copy.
  struct Unchanging {};
  LockedRange(AddressSpace& space, Range range, Unchanging)
      : Locked(space.pages_, range), space_(space) {}
  ~LockedRange() {
    counts.overhead += growth();
    space_.account(counts);
  }

  // As much of the range's start as may be dealt with under one hold of the lock. That counts the
  // page tables of the cores that have used it, and of `also`.
  Range first_step(Range range, SmallCoreSet also = {}) const {
    if (range.size() <= kShortPages || space_.is_small()) [[likely]]
      return range;
    return measure_step(range, also, 2);
  }
  Range measure_step(Range range, SmallCoreSet also, unsigned half_steps) const;
  bool is_one_step(Range range) const { return first_step(range).end == range.end; }

  struct Survey {
    SmallCoreSet cores;
    bool occupied = false;
    bool unflushed =
        false;  // a page whose unmapping is deferred may be in a TLB, though in no page table
  };
  Survey survey(Range range) const;
  // Enough of it for withdraw(), which without threads needs no look.
  Survey survey_cores(Range range) const {
    return space_.threaded() ? survey(range) : Survey{.occupied = true};
  }
  void add_residency(Range range, AddressSpace::Residency& sum) const;

  // carve(), for a caller that will change how the range is mapped.
  Result<> cut(Range range) {
    forget_uniformity(range);
    return carve(range);
  }
  Result<> map(Range range, const Mapping& mapping, AddressSpace::IfMapped if_mapped);
  Result<> unmap(Range range);
  Result<> protect(Range range, u8 protection);
  // Moves the states of an anonymous mapping over others, which refer to nothing, and leaves `left`
  // behind. It changes no count. `from` is carved, and the target has been read.
  Result<> move_states(Range from, u64 destination, PageState left);
  // They have been withdrawn, and no chunk straddles an end. If a mapping is named, only the pages
  // that were copied from it go.
  void forget_private_pages(Range range, const FileMapping* only = nullptr);

  // Takes the range out of the cores' page tables and TLBs.
  void withdraw(Range range, Survey found);
  // Frees the radix nodes and page tables that say nothing. Returns how many nodes remain.
  size_t sweep(Range range);

  // The page that an access should see, made or copied if need be. Updates `state`. The caller may
  // know that no page table has the page.
  struct Resolved {
    Page* page;
    bool writable;
  };
  Result<Resolved> resolve(u64 page, PageState& state, bool write, Use use,
                           bool is_in_no_table = false);
  // Puts the page, whose state permits the access, in this core's page table.
  Result<> fault_in(u64 page, PageState state, Access access, Use use);
  // These do the same for the page's whole chunk or large page, if it is or may become one, and
  // otherwise return false.
  Result<bool> fault_in_chunk(Range block, PageState state, Access access, Use use);
  Result<bool> fault_in_large_page(Range block, PageState state, Access access, Use use);
  // Does the same for the pages of the window that are in memory, and perhaps for those that read
  // as zeros.
  Result<> map_neighbours(Range window, bool with_zeros);
  // Takes the write faults of the range's first pages, for as long as they are plain anonymous
  // memory `like` this. Returns where it stopped. The range lies within one leaf.
  u64 fault_in_for_writing(Range range, PageState like, Use use);

  // Calls edit(PageTable&, PageList& unlinked) for the cores' tables, and then has their TLBs
  // flush the pages that it returned.
  void edit_tables(SmallCoreSet cores, auto edit) {
    bool threaded = space_.threaded();
    if (threaded && cores.bits() == 0) return;
    PageList unlinked;
    PageTable& own = space_.core_state().table;
    if (!own.loaded_here() || (threaded && !cores.at_most(this_core()))) {
      edit_with_others(cores, edit, unlinked);
    } else if (tlb::Pages taken = edit(own, unlinked)) {
      tlb::flush_pages(taken);
    }
    if (!unlinked.empty()) counts.overhead -= PageTable::free_tables(unlinked);
  }

  void for_each_table(SmallCoreSet cores, auto visit) const {
    bool threaded = space_.threaded();
    (threaded ? cores : SmallCoreSet::only(0)).for_each([&](unsigned core) {
      visit((threaded ? space_.core_states_[core] : space_.sole_state_).table);
    });
  }

  // Adds so many pages that are mapped like this to the counts, or takes them away.
  void count_mapped(const PageState& state, i64 pages) {
    counts.mapped += pages;
    if (state.is_data()) counts.data += pages;
    if (state.flags() & Mapping::kLocked) [[unlikely]]
      space_.core_state().counts.locked += pages;
  }
  // For private pages that a state has gained or lost.
  void count_new_pages(i64 pages) {
    counts.resident += pages;
    vmstat.anonymous_pages.add(pages);
  }
  void drop_frame(const PageState& state) {
    space_.drop_frame(state);
    counts.resident -= state.private_pages();
  }

  AddressSpace::PageCounts counts;

 private:
  [[gnu::noinline]] void edit_with_others(SmallCoreSet cores, auto edit, PageList& unlinked) {
    std::optional<CoreSet> others;
    tlb::Pages theirs;
    for_each_table(cores, [&](PageTable& table) {
      tlb::Pages taken = edit(table, unlinked);
      if (!taken) return;
      if (table.loaded_here()) return tlb::flush_pages(taken);
      std::optional<unsigned> core = table.note_removal();
      if (!core) return;
      (others ? *others : others.emplace()).add(*core);
      theirs.add(taken);
    });
    if (others) shoot_down(*others, {FlushRequest::Scope::kPages, &space_, theirs});
  }

  Result<PageState> state_for(Range range, const Mapping& mapping);
  void release(Range range);
  Result<PageTable::Entry*> entries_for(Range range, Access access, Use use);
  void map_resident_pages(Range run, PageState state, PageTable::Entry* entries);
  Result<bool> gather_large_page(Range block, Use use);
  bool has_pages_off_node(Range range, unsigned node) const;
  Result<Page*> make_private(u64 page, PageState& state, const Page* original, Use use,
                             bool is_in_no_table);

  AddressSpace& space_;
};

inline void AddressSpace::drop_frame(PageState state) const {
  if (generation_ < kGrandchild || !spare_claims::keep(state)) state.drop_frame();
}

// Without threads, the caller's lock covers the whole space, and so its counts.
inline void AddressSpace::account(PageCounts change) {
  CoreState& own = core_state();
  if (threaded() && !own.table.loaded_here()) return account_remotely(change);
  auto follow = [&](Watermark& mark, i64 level, i64 gain) {
    if (gain > 0) {
      mark.high = std::max(mark.high, level);
    } else if (gain < 0 && mark.high - level > kPeakBatch && threaded()) [[unlikely]] {
      note_fall(mark, level, change);
    }
  };
  own.counts.mapped += change.mapped;
  own.counts.data += change.data;
  own.counts.overhead += change.overhead;
  if (change.resident | change.file) {
    own.counts.resident += change.resident;
    own.counts.file += change.file;
    follow(own.in_memory_mark, own.counts.in_memory(), change.in_memory());
  }
  follow(own.mapped_mark, own.counts.mapped, change.mapped);
}
