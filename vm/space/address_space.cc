// The life of an address space, and looking into one.
#include "vm/space/address_space.hh"

#include "vm/space/locked_range.hh"

// Turns a parent's page states into its child's.
class ForkCopier {
 public:
  ForkCopier(AddressSpace& parent, AddressSpace& child)
      : child_(child), fork_number_(++parent.forks_) {}

  Result<PageState> operator()(PageState state, u64 pages) {
    if (state.flags() || !state.mapped()) [[unlikely]] {
      if (!state.mapped() || state.flags() & (Mapping::kOmitOnFork | Mapping::kWipeOnFork)) {
        identical_ = false;
        if (!state.mapped()) return PageState();
        if (state.flags() & Mapping::kOmitOnFork) {
          if (state.is_data()) child_.visitors_usage_.data -= pages;
          return PageState();
        }
        state.forget_frame();
      }
      state.set_flags(state.flags() & ~Mapping::kLocked);
    }
    if (state.view) state.view = TRY(twin_of(*state.view, pages));
    if (state.frame()) {
      state.share_frame();
      child_.visitors_usage_.resident += pages;
    }
    child_.visitors_usage_.mapped += pages;
    state.set_users({});
    return state;
  }

  // Whether the parent's page table would suit the child.
  bool identical() const { return identical_; }

 private:
  [[gnu::noinline]] Result<FileMapping*> twin_of(FileMapping& view, u64 pages) {
    if (view.fork_number != fork_number_) {
      view.twin = TRY(or_no_memory(new FileMapping(*child_.weak_self_, view.pages, view.shape)));
      view.fork_number = fork_number_;
      pages--;
    }
    if (pages > 0) view.twin->ref(pages);
    return view.twin;
  }

  AddressSpace& child_;
  const u64 fork_number_;
  bool identical_ = true;
};

Result<Ref<AddressSpace>> AddressSpace::fork() {
  Ref<AddressSpace> child = TRY(make_ref<AddressSpace>());
  child->weak_self_ =
      TRY(make_ref<WeakSpace>(nullptr));  // truncation keeps out until the child is whole
  child->image = image;
  child->sole_state_.cursor = sole_state_.cursor;
  child->has_other_stacks_.store(has_other_stacks_.load(relaxed), relaxed);
  i64& overhead = child->visitors_usage_.overhead;

  auto heap = heap_.lock();
  *child->heap_.lock() = *heap;
  LockedRange locked(*this, pages_.keys());
  child->visitors_usage_.data = data_pages();
  ForkCopier copier(*this, *child);
  overhead += TRY(locked.copy_to(child->pages_, copier));

  if (threaded() || !copier.identical()) {
    locked.edit_tables(kUserPages, SmallCoreSet::all(),
                       [](PageTable& table, PageList&) { return table.write_protect(kUserPages); });
  } else {
    Result<> copied = child->sole_state_.table.fork_from(sole_state_.table, overhead);
    paging::flush_tlb();
    TRY(copied);
    child->visitors_usage_.file = file_pages();
  }

  // A truncation that is waiting for the parent's lock may have passed the child by.
  child->weak_self_->space.store(child.get());
  if (FileMapping::revocation_in_progress()) {
    LockedRange whole_child(*child, pages_.keys());
    whole_child.withdraw(kUserPages, {});
  }
  return child;
}

Result<> AddressSpace::prepare_for_threads() {
  if (threaded()) return {};
  HeapArray<CoreState> core_states = TRY(HeapArray<CoreState>::create(core_count()));
  TRY(anchor())->make_scalable();

  // Nobody recorded what the single table holds, so it cannot become a core's.
  LockedRange locked(*this, pages_.keys());
  locked.share();
  Sizes so_far = peaks();
  mapped_peak_.store(so_far.mapped, relaxed);
  in_memory_peak_.store(so_far.in_memory, relaxed);
  locked.usage.file -= file_pages();
  locked.usage.overhead -= sole_state_.table.destroy();
  core_states_ = std::move(core_states);
  threaded_.store(true, release);
  activate();
  return {};
}

void AddressSpace::expire() {
  if (weak_self_) weak_self_->space.store(nullptr, release);
  sole_state_.table.destroy();
  for (CoreState& core_state : core_states_) core_state.table.destroy();
  pages_.drain([](PageState state, u64 pages) {
    if (state.frame()) state.drop_frame();
    if (state.view) state.view->unref(pages);
  });
  weak_self_ = nullptr;
  image.executable = nullptr;
}

[[gnu::noinline]] Result<WeakSpace*> AddressSpace::anchor() {
  if (!weak_self_) weak_self_ = TRY(make_ref<WeakSpace>(this));
  return weak_self_.get();
}

// Keeps a borrowed space from expiring. The caller's own needs no reference.
Result<Ref<AddressSpace>> AddressSpace::pin() {
  if (core_state().table.loaded_here()) return Ref<AddressSpace>();
  if (!try_ref()) return Error(ESRCH);
  return Ref<AddressSpace>::adopt(this);
}

[[gnu::noinline, gnu::flatten]] void AddressSpace::inspect(Range range, Visitor visit,
                                                           void* context) {
  range = range & pages_.keys();
  auto pinned = pin();
  if (!pinned || range.empty()) return;
  LockedRange(*this, range).for_each(range, [&](Range run, PageState state) {
    if (state.mapped()) visit(run, state.mapping_at(run.first), state.frame() != 0, context);
  });
}

std::optional<Mapping> AddressSpace::mapping_of(u64 page) const {
  PageState state = page < kUserPages.end ? pages_.peek(page) : PageState();
  return state.mapped() ? std::optional(state.mapping_at(page)) : std::nullopt;
}

u64 AddressSpace::next_mapped(Range range) const {
  for (u64 page = range.first; page < range.end;) {
    auto [state, run] = pages_.peek_run(page);
    if (state.mapped()) return page;
    page = run.end;
  }
  return range.end;
}

std::optional<AddressSpace::Area> AddressSpace::first_area(Range range) const {
  u64 first = next_mapped(range), end = first;
  std::optional<Mapping> mapping = first < range.end ? mapping_of(first) : std::nullopt;
  if (!mapping) return std::nullopt;
  while (end < range.end) {
    auto [state, run] = pages_.peek_run(end);
    if (!state.is_part_of(*mapping, first)) break;
    end = run.end;
  }
  return Area{{first, std::clamp(end, first + 1, range.end)}, *mapping};
}

u64 AddressSpace::start_of_area(u64 page) const {
  std::optional<Mapping> mapping = mapping_of(page);
  u64 first = page;
  while (mapping && first > 0) {
    auto [state, run] = pages_.peek_run(first - 1);
    if (!state.is_part_of(*mapping, page)) break;
    first = run.first;
  }
  return first;
}

[[gnu::noinline, gnu::flatten]] Result<AddressSpace::Location> AddressSpace::locate(
    u64 address) const {
  if (address >= USER_LIMIT) return Error(EFAULT);
  u64 page = address >> kPageShift;
  PageState state = pages_.peek(page);
  if (!state.mapped()) return Error(EFAULT);
  if (!state.shared()) return Location{this, address};
  return Location{state.view->shape.source,
                  state.view->index_of(page) << kPageShift | address % kPageSize};
}
