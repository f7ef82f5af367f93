// The life of an address space, and looking into one.
#include "vm/space/address_space.hh"

#include "vm/space/steps.hh"

Result<> AddressSpace::prepare_for_threads() {
  if (threaded()) return {};
  HeapArray<CoreState> core_states = TRY(HeapArray<CoreState>::create(core_count()));
  TRY(weak_self())->make_scalable_for_long_life();
  TRY(LockedRange(*this, pages_.keys()).make_radix());
  Sizes so_far = peaks();

  // Nobody recorded what the single table holds, so it cannot become a core's.
  visit_in_steps(pages_.keys(), [this](LockedRange& locked, Range part) {
    locked.prepare_to_share(part);
    if (Range pages = part & kUserPages; !is_small() && !pages.empty()) locked.withdraw(pages, {});
  });

  LockedRange locked(*this, pages_.keys());
  locked.share_as_prepared();
  mapped_peak_.store(so_far.mapped, relaxed);
  in_memory_peak_.store(so_far.in_memory, relaxed);
  locked.counts.file -= sole_state_.counts.file;
  core_states_ = std::move(core_states);
  threaded_.store(true, release);
  static_cast<void>(core_state().table.add_root(locked.counts.overhead));  // or a fault will
  activate();
  locked.counts.overhead -= sole_state_.table.destroy();
  return {};
}

void AddressSpace::free_contents(auto pause, PageTable::Pause table_pause) {
  sole_state_.table.destroy(table_pause);
  for (CoreState& state : core_states_) state.table.destroy(table_pause);
  auto release_file = [](PageState state, u64 pages) {
    if (state.file) state.file->unref(pages);
  };
  pages_.drain(release_file, pause, [this](PageState state) { drop_frame(state); });
  weak_self_ = nullptr;
  image.executable = nullptr;
}

void AddressSpace::expire() {
  if (weak_self_) weak_self_->space.store(nullptr, release);
  if (!is_slow_to_free()) return free_contents([] {}, nullptr);
  if (core_state().table.loaded_here()) deactivate();
  awaits_work_.store(true, relaxed);
  queue();
}

void AddressSpace::run() {
  free_contents(yield_point, yield_point);
  let_go();
}

// If there is work, the later of its end and the grace period's frees the object.
void AddressSpace::let_go() {
  if (awaits_work_.load(acquire) && awaits_work_.exchange(false)) return;  // pairs with the other's
  this->~AddressSpace();
  SlabAllocated::operator delete(this);
}

[[gnu::noinline]] Result<WeakSpace*> AddressSpace::weak_self() {
  if (!weak_self_) weak_self_ = TRY(make_ref<WeakSpace>(this));
  return weak_self_.get();
}

// Keeps a borrowed space from expiring. The caller's own needs no reference.
Result<Ref<AddressSpace>> AddressSpace::pin() {
  if (core_state().table.loaded_here()) return Ref<AddressSpace>();
  if (!try_ref()) return Error(ESRCH);
  return Ref<AddressSpace>::adopt(this);
}

[[gnu::noinline, gnu::flatten]] void AddressSpace::inspect(Range range, Inspector visit,
                                                           void* context) {
  range = range & pages_.keys();
  auto pinned = pin();
  if (!pinned || range.empty()) return;
  visit_in_steps(range, [&](LockedRange& locked, Range part) {
    locked.for_each(part, [&](Range run, PageState state) {
      if (state.mapped()) visit(run, state.mapping_at(run.first), state.frame() != 0, context);
    });
  });
}

std::optional<Mapping> AddressSpace::mapping_of(u64 page) const {
  PageState state = page < kUserPages.end ? pages_.peek(page) : PageState();
  return state.mapped() ? std::optional(state.mapping_at(page)) : std::nullopt;
}

u64 AddressSpace::next_mapped(Range range) const {
  Pacer pacer(kPeeksPerStep);
  return next_mapped(range, [&] { pacer.step(); });
}

// What the mapping points to is borrowed, so it is looked up again after the safe points.
std::optional<AddressSpace::Area> AddressSpace::first_area(Range range) const {
  Pacer pacer(kPeeksPerStep);
  for (; (range.first = next_mapped(range)) < range.end; range.first++) {
    std::optional<Mapping> mapping = mapping_of(range.first);
    if (!mapping) continue;
    u64 end = end_of_area(range, *mapping, [&] { pacer.step(); });
    if (mapping_of(range.first) == mapping) return Area{{range.first, end}, *mapping};
  }
  return std::nullopt;
}

u64 AddressSpace::start_of_area(u64 page) const {
  std::optional<Mapping> mapping = mapping_of(page);
  u64 first = page;
  for (Pacer pacer(kPeeksPerStep); mapping && first > 0; pacer.step()) {
    auto [state, run] = pages_.peek_run(first - 1);
    if (!state.is_part_of(*mapping, page)) break;
    first = run.first;
  }
  return first;
}

[[gnu::noinline, gnu::flatten]] Result<AddressSpace::WordId> AddressSpace::identify_word(
    u64 address) const {
  if (address >= USER_LIMIT) return Error(EFAULT);
  u64 page = address >> kPageShift;
  PageState state = pages_.peek(page);
  if (!state.mapped()) return Error(EFAULT);
  if (!state.shared()) return WordId{this, address};
  return WordId{state.file->shape.source,
                state.file->index_of(page) << kPageShift | address % kPageSize};
}
