// A locked range of an address space, and the edits that keep its page states, page tables, TLBs,
// pages and views in step.
//
// The invariant: a page table or TLB holds a page, with some right, only if the page's state gives
// that right and names that table among its users. So an edit first withdraws the old entries, and
// only then frees what they pointed to.
#pragma once

#include "kernel/arch/irq/shootdown.hh"
#include "vm/radix/radix_range.hh"
#include "vm/space/address_space.hh"

class LockedRange : public RadixArray<PageState>::Locked {
 public:
  LockedRange(AddressSpace& space, Range range) : Locked(space.pages_, range), space_(space) {}
  ~LockedRange() {
    usage.overhead += growth();
    space_.account(usage);
  }

  struct Survey {
    SmallCoreSet users;
    bool occupied = false;
    bool unflushed = false;  // a lingering page may be in a TLB, though in no page table
  };
  Survey survey(Range range) const;
  // Enough of it for withdraw(), which without threads needs no look.
  Survey survey_users(Range range) const {
    return space_.threaded() ? survey(range) : Survey{.occupied = true};
  }
  bool fully_mapped(Range range) const;

  // carve(), for a caller that will change how the range is mapped.
  Result<> cut(Range range) {
    forget_uniformity(range);
    return carve(range);
  }
  Result<> map(Range range, const Mapping& mapping, AddressSpace::IfMapped if_mapped);
  Result<> unmap(Range range);
  // They have been withdrawn, and no chunk straddles an end. If a view is named, only the pages
  // that were copied from it go.
  void forget_private_pages(Range range, const FileMapping* only = nullptr);

  // Takes the range out of the users' page tables and TLBs.
  void withdraw(Range range, Survey found);
  // Frees the radix nodes and page tables that say nothing. Returns how many nodes remain.
  size_t sweep(Range range);

  // The page that an access should see, made or copied if need be. Updates `state`.
  struct Resolved {
    Page* page;
    bool writable;
  };
  Result<Resolved> resolve(u64 page, PageState& state, bool write, Use use);
  // Puts the page, whose state permits the access, in this core's page table.
  Result<> fault_in(u64 page, PageState state, Access access, Use use);
  // These do the same for the page's whole chunk or large page, if it is or may become one, and
  // otherwise return false.
  Result<bool> fault_in_chunk(Range block, PageState state, Access access, Use use);
  Result<bool> fault_in_large_page(Range block, PageState state, Access access, Use use);
  // Does the same for the pages of the window that are in memory.
  Result<> map_neighbours(Range window);

  // Calls edit(PageTable&, PageList& unlinked) for the users' tables, and then flushes the TLBs of
  // those for which it returned true.
  void edit_tables(Range range, SmallCoreSet users, auto edit) {
    bool threaded = space_.threaded();
    if (threaded && users.bits() == 0) return;
    PageList unlinked;
    PageTable& own = space_.core_state().table;
    if (!own.loaded_here() || (threaded && !users.at_most(this_core()))) {
      edit_with_others(range, users, edit, unlinked);
    } else if (edit(own, unlinked)) {
      flush_locally(range);
    }
    if (!unlinked.empty()) usage.overhead -= PageTable::free_tables(unlinked);
  }

  void for_each_table(SmallCoreSet users, auto visit) {
    bool threaded = space_.threaded();
    (threaded ? users : SmallCoreSet::only(0)).for_each([&](unsigned core) {
      visit((threaded ? space_.core_states_[core] : space_.sole_state_).table);
    });
  }

  // Adds so many pages that are mapped like this to the counts, or takes them away.
  void count_mapped(const PageState& state, i64 pages) {
    usage.mapped += pages;
    if (state.is_data()) usage.data += pages;
    if (state.flags() & Mapping::kLocked) [[unlikely]]
      space_.core_state().usage.locked += pages;
  }

  AddressSpace::Usage usage;

 private:
  [[gnu::noinline]] void edit_with_others(Range range, SmallCoreSet users, auto edit,
                                          PageList& unlinked) {
    std::optional<CoreSet> others;
    for_each_table(users, [&](PageTable& table) {
      if (!edit(table, unlinked)) return;
      if (table.loaded_here()) return flush_locally(range);
      if (auto core = table.loaded_on()) (others ? *others : others.emplace()).add(*core);
    });
    if (others) shoot_down(*others);
  }

  static void flush_locally(Range range);
  Result<PageState> state_for(Range range, const Mapping& mapping);
  void release(Range range);
  void count_new_pages(i64 pages) {
    usage.resident += pages;
    vmstat.anonymous_pages.add(pages);
  }
  void drop_frame(const PageState& state) {
    state.drop_frame();
    usage.resident -= state.private_pages();
  }
  Result<PageTable::Entry*> entries_for(Range range, Access access, Use use);
  Result<bool> gather_large_page(Range block, Use use);
  Result<Page*> make_private(u64 page, PageState& state, const Page* original, Use use);

  AddressSpace& space_;
};

// Without threads, the caller's lock covers the whole space, and so its core_state.
inline void AddressSpace::account(Usage change) {
  CoreState& own = core_state();
  if (threaded() && !own.table.loaded_here()) return account_as_visitor(change);
  own.usage.mapped += change.mapped;
  own.usage.data += change.data;
  own.usage.resident += change.resident;
  own.usage.file += change.file;
  own.usage.overhead += change.overhead;
  auto follow = [&](Watermark& mark, i64 level, i64 gain) {
    if (gain > 0) {
      mark.high = std::max(mark.high, level);
    } else if (gain < 0 && mark.high - level > kPeakBatch && threaded()) [[unlikely]] {
      note_fall(mark, level, change);
    }
  };
  follow(own.mapped_mark, own.usage.mapped, change.mapped);
  follow(own.in_memory_mark, own.usage.in_memory(), change.in_memory());
}
