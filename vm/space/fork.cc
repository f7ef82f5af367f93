// Copying an address space.
//
// A small space is copied under one hold of its lock. A large one is copied upwards in steps, each
// of which also takes away the right to write what it has copied. Nobody has to wait meanwhile, so
// a fault under a spin lock can go ahead. Instead, whoever locks pages that have been copied notes
// them as stale, and they are copied again, as in the live migration of a virtual machine. The fork
// takes effect at the moment when nothing is stale and no long call is half done.
//
// That moment comes, because whoever has made pages stale sleeps in await_fork() before going on.
#include "kernel/arch/irq/vectors.hh"
#include "vm/space/spare_claims.hh"
#include "vm/space/steps.hh"

[[gnu::noinline]] void ForkProgress::note_change(Range range) {
  auto state = state_.lock();
  range = {round_down(range.first, kLargePages),
           std::min(round_up(std::min(range.end, kUserPages.end), kLargePages), state->copied_end)};
  if (range.empty()) return;
  request_attention();

  auto growth = [&](Range other) { return other.hull(range).size() - other.size(); };
  std::span stale(state->stale.data(), state->count);
  auto nearest = std::ranges::min_element(stale, {}, growth);
  if (!stale.empty() && (growth(*nearest) <= range.size() || stale.size() == state->stale.size())) {
    *nearest = nearest->hull(range);
  } else {
    state->stale[state->count++] = range;
  }
}

std::optional<Range> ForkProgress::take_stale() {
  auto state = state_.lock();
  return state->count ? std::optional(state->stale[--state->count]) : std::nullopt;
}

class ForkCopier : Pinned {
 public:
  ForkCopier(AddressSpace& parent, AddressSpace& child) : parent_(parent), child_(child) {
    parent.copy_number_++;
  }
  ~ForkCopier() {
    if (!progress_) return;
    parent_.fork_progress_.store(nullptr, relaxed);
    progress_->retire();
  }

  Result<> copy() {
    if (!parent_.threaded()) child_.sole_state_.counts.file = parent_.file_pages();
    TRY(copy_in_steps(parent_.pages_.keys()));
    if (progress_) TRY(catch_up());
    if (!may_hold_revoked_pages_) return {};
    child_.visit_in_steps(kUserPages,
                          [](LockedRange& locked, Range part) { locked.withdraw(part, {}); });
    return {};
  }

 private:
  struct StateCopier {
    Result<PageState> translate(PageState state, u64 pages) {
      return fork.translate(state, pages, counts);
    }
    static bool keeps_own_bits(PageState copy) {
      return copy.mapped() && !(copy.flags() & Mapping::kWipeOnFork);
    }
    void share(PageState original) {
      counts.resident += original.private_pages();
      may_have_spares ? spare_claims::share(original) : original.share_frame();
    }

    ForkCopier& fork;
    AddressSpace::PageCounts& counts;
    bool may_have_spares;
  };

  // Sharing a page costs less than freeing it, but copying a file mapping costs more. Each of those
  // has a reference to the parent's WeakSpace, whose count can be read until there are threads.
  Range first_step(const LockedRange& from, Range range) const {
    constexpr i64 kFewFileMappings = paced(512);
    const WeakSpace* weak = parent_.weak_self_.get();
    bool is_cheap = !weak || (!weak->scalable() && weak->eager_count() < kFewFileMappings);
    if (!parent_.is_slow_to_free() && (is_cheap || parent_.threaded())) return range;
    return from.measure_step(range, SmallCoreSet::all(), is_cheap ? 4 : 1);
  }

  Result<> copy_in_steps(Range range) {
    for (;; yield_point()) {
      range.first = TRY(copy_step(range));
      if (range.empty()) return {};
    }
  }

  // Returns where it stopped.
  [[gnu::noinline]] Result<u64> copy_step(Range range) {
    LockedRange from(parent_, range, LockedRange::Unchanging());
    Range part = first_step(from, range);
    LockedRange to(child_, range);
    if (is_catching_up_) {
      part = to.first_step(part);
      TRY(clear(to, part));
    }

    // A leaf table is copied whole, by the step that finishes it.
    bool copies_tables = !parent_.threaded() && !is_catching_up_;
    Range blocks = {round_down(part.first, kLargePages), round_down(part.end, kLargePages)};
    if (blocks.first == part.first || !copies_tables) tables_suit_child_ = copies_tables;
    StateCopier states = {*this, to.counts, parent_.generation_ > 0};
    TRY(from.copy_to(to, part, states));
    if (Range pages = (copies_tables ? blocks : part) & kUserPages; !pages.empty())
      TRY(copy_tables(from, to, pages));

    if (!progress_ && part.end == range.end && !parent_.has_long_calls()) {
      publish_child();
    } else if (!is_catching_up_) {
      TRY(note_copied(part.end));
    }
    return part.end;
  }

  // The child's copies of file mappings may go with the pages, so new ones are made from here on.
  Result<> clear(LockedRange& child, Range range) {
    parent_.copy_number_++;
    TRY(child.unmap(range));
    TRY(child.carve(range));
    child.fill(range, PageState());
    return {};
  }

  Result<PageState> translate(PageState state, u64 pages, AddressSpace::PageCounts& counts) {
    if (state.flags() || !state.mapped()) [[unlikely]] {
      if (!state.mapped() || state.flags() & (Mapping::kOmitOnFork | Mapping::kWipeOnFork)) {
        tables_suit_child_ = false;
        if (!state.mapped() || state.flags() & Mapping::kOmitOnFork) return PageState();
        state.forget_frame();
      }
      state.set_flags(state.flags() & ~Mapping::kLocked);
    }
    if (state.file) state.file = TRY(child_copy_of(*state.file, pages));
    counts.mapped += pages;
    if (state.is_data()) counts.data += pages;
    state.set_cores({});
    return state;
  }

  [[gnu::noinline]] Result<FileMapping*> child_copy_of(FileMapping& file, u64 pages) {
    if (file.copy_number != parent_.copy_number_) {
      file.child_copy =
          TRY(or_no_memory(new FileMapping(*child_.weak_self_, file.pages, file.shape)));
      file.copy_number = parent_.copy_number_;
      file.child_copy->succeed(file);
      may_hold_revoked_pages_ |= file.is_being_revoked();
      pages--;
    }
    if (pages > 0) file.child_copy->ref(pages);
    return file.child_copy;
  }

  // Either way the parent loses the right to write its private pages.
  Result<> copy_tables(LockedRange& from, LockedRange& to, Range pages) {
    PageTable& sole = parent_.sole_state_.table;
    if (tables_suit_child_) {
      AtExit flush([] { tlb::flush_space(); });
      return child_.sole_state_.table.fork_from(sole, pages, to.counts.overhead);
    }
    if (!is_catching_up_) to.counts.file -= sole.count_file_pages(pages);
    from.edit_tables(SmallCoreSet::all(),
                     [pages](PageTable& table, PageList&) { return table.write_protect(pages); });
    return child_.sole_state_.table.add_root(to.counts.overhead);
  }

  Result<> note_copied(u64 end) {
    if (!progress_) {
      progress_ = TRY(or_no_memory(new ForkProgress));
      parent_.fork_progress_.store(progress_, release);  // pairs with LockedRange()
    }
    progress_->note_copied(end);
    return {};
  }

  // A long call that begins after the look at them makes something stale first, or else comes
  // after the fork.
  [[gnu::noinline]] Result<> catch_up() {
    is_catching_up_ = true;
    for (;; yield_point()) {
      while (parent_.has_long_calls()) sleep_until(monotonic_now() + kMillisecond);
      publish_child();
      std::optional<Range> stale = progress_->take_stale();
      if (!stale) return {};
      TRY(copy_in_steps(*stale));
    }
  }

  // Lets truncation into the child. One that has yet to reach the parent may have passed it by.
  void publish_child() {
    child_.weak_self_->space.store(&child_);
    may_hold_revoked_pages_ |= child_.weak_self_->was_passed_over.load();
  }

  AddressSpace &parent_, &child_;
  ForkProgress* progress_ = nullptr;
  bool is_catching_up_ = false;
  bool tables_suit_child_ = false;  // since the last that were dealt with
  bool may_hold_revoked_pages_ = false;
};

Result<Ref<AddressSpace>> AddressSpace::fork() {
  Ref<AddressSpace> child = TRY(make_ref<AddressSpace>());
  child->weak_self_ = TRY(make_ref<WeakSpace>(nullptr));

  child->generation_ = std::min<u8>(generation_ + 1, kGrandchild);

  Holding forking(fork_and_break_lock_);
  TRY(ForkCopier(*this, *child).copy());
  child->image = image;
  child->sole_state_.cursor = sole_state_.cursor;
  child->sole_state_.commons_cursor = sole_state_.commons_cursor;
  child->has_other_stacks_.store(has_other_stacks_.load(relaxed), relaxed);
  child->heap_start_ = heap_start_;
  child->break_.store(current_break(), relaxed);
  return child;
}

bool AddressSpace::has_long_calls() const {
  auto has_one = [](const CoreState& state) { return state.long_calls.load() > 0; };
  return threaded() && std::ranges::any_of(core_states_, has_one);
}
