// The life of an address space, and looking into one.
#include "vm/address_space.hh"

#include "vm/locked_range.hh"

// Turns a parent's page states into its child's.
class Inheritance {
 public:
  Inheritance(AddressSpace& parent, AddressSpace& child)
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
  [[gnu::noinline]] Result<View*> twin_of(View& view, u64 pages) {
    if (view.fork_number != fork_number_) {
      view.twin = TRY(or_no_memory(new View(*child_.anchor_, view.pages, view.shape)));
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
  child->anchor_ = TRY(make_ref<Anchor>(nullptr));  // truncation keeps out until the child is whole
  child->image = image;
  child->only_seat_.cursor = only_seat_.cursor;
  child->has_other_stacks_.store(has_other_stacks_.load(relaxed), relaxed);
  i64& overhead = child->visitors_usage_.overhead;

  auto heap = heap_.lock();
  *child->heap_.lock() = *heap;
  LockedRange locked(*this, pages_.keys());
  child->visitors_usage_.data = data_pages();
  Inheritance inheritance(*this, *child);
  overhead += TRY(locked.copy_to(child->pages_, inheritance));

  if (threaded() || !inheritance.identical()) {
    locked.edit_tables(kUserPages, Users::all(),
                       [](PageTable& table, PageList&) { return table.write_protect(kUserPages); });
  } else {
    Result<> copied = child->only_seat_.table.fork_from(only_seat_.table, overhead);
    paging::flush_tlb();
    TRY(copied);
    child->visitors_usage_.file = file_pages();
  }

  // A truncation that is waiting for the parent's lock may have passed the child by.
  child->anchor_->space.store(child.get());
  if (View::revocation_in_progress()) {
    LockedRange whole_child(*child, pages_.keys());
    whole_child.withdraw(kUserPages, {});
  }
  return child;
}

Result<> AddressSpace::prepare_for_threads() {
  if (threaded()) return {};
  HeapArray<Seat> seats = TRY(HeapArray<Seat>::create(core_count()));
  TRY(anchor())->make_scalable();

  // Nobody recorded what the single table holds, so it cannot become a core's.
  LockedRange locked(*this, pages_.keys());
  locked.share();
  Sizes so_far = peaks();
  mapped_peak_.store(so_far.mapped, relaxed);
  in_memory_peak_.store(so_far.in_memory, relaxed);
  locked.usage.file -= file_pages();
  locked.usage.overhead -= only_seat_.table.destroy();
  seats_ = std::move(seats);
  threaded_.store(true, release);
  activate();
  return {};
}

void AddressSpace::expire() {
  if (anchor_) anchor_->space.store(nullptr, release);
  only_seat_.table.destroy();
  for (Seat& seat : seats_) seat.table.destroy();
  pages_.drain([](PageState state, u64 pages) {
    if (state.frame()) state.drop_frame();
    if (state.view) state.view->unref(pages);
  });
  anchor_ = nullptr;
  image.executable = nullptr;
}

[[gnu::noinline]] Result<Anchor*> AddressSpace::anchor() {
  if (!anchor_) anchor_ = TRY(make_ref<Anchor>(this));
  return anchor_.get();
}

// Keeps a borrowed space from expiring. The caller's own needs no reference.
Result<Ref<AddressSpace>> AddressSpace::pin() {
  if (seat().table.loaded_here()) return Ref<AddressSpace>();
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
