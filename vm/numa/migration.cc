#include "vm/numa/migration.hh"

#include "vm/space/steps.hh"

namespace {

// So many pages are copied under one hold of the lock, and with one shootdown.
constexpr u64 kBlockPages = kSanitized ? kChunkPages : 4 * kChunkPages;

bool must_move(const Migration& migration, PageState state, u64 page) {
  return state.mapped() && state.frame() &&
         migration.from & only_node(state.private_page(page)->node);
}

void replace_frame(LockedRange& locked, PageState& state, Page* copy) {
  const Page* original = Page::at_frame(state.frame());
  for (u64 page = 0; page < state.private_pages(); page++)
    copy_page(copy[page].data(), original[page].data());
  locked.drop_frame(state);
  locked.count_new_pages(state.private_pages());
  state.set_frame(copy->frame(), state.is_chunk());
  state.set_cores({});
}

// A chunk stays one if it can.
Result<bool> move_chunk(const Migration& migration, LockedRange& locked, Range chunk,
                        PageState state) {
  TRY(locked.carve(chunk));
  Page* copy = migration.to.allocate_chunk(chunk.first);
  if (!copy) return false;
  replace_frame(locked, state, copy);
  locked.fill(chunk, state);
  return true;
}

Result<> move_page(Migration& migration, LockedRange& locked, u64 page) {
  PageState state = TRY(locked.isolate(page));
  Page* copy = migration.to.allocate_page(page, Use::kProgram);
  if (!copy) return migration.without_room++, Result<>();
  replace_frame(locked, state, copy);
  locked.set_isolated(state);
  return {};
}

[[gnu::flatten]] Result<> move_block(Migration& migration, AddressSpace& space, Range block) {
  LockedRange locked(space, block);
  bool is_withdrawn = false;
  for (u64 page = block.first, next; page < block.end; page = next) {
    auto [state, slot] = locked.get_run(page);
    next = slot.end;
    if (!must_move(migration, state, page)) continue;
    if (!migration.even_if_shared && state.owners(page) > 1) {
      migration.shared += (slot & block).size();
      continue;
    }
    if (!std::exchange(is_withdrawn, true)) locked.withdraw(block, locked.survey_cores(block));
    if (state.is_chunk() && block.covers(slot) && TRY(move_chunk(migration, locked, slot, state)))
      continue;
    TRY(move_page(migration, locked, page));
    next = page + 1;
  }
  return {};
}

// Passes over as much of the range's start as has nothing to move, up to one step's worth.
u64 skip_settled(const Migration& migration, AddressSpace& space, Range range) {
  LockedRange locked(space, range, LockedRange::Unchanging());
  Range part = locked.first_step(range);
  u64 first = part.end;
  locked.for_each(part, [&](Range run, PageState state) {
    if (run.first < first && must_move(migration, state, run.first)) first = run.first;
  });
  return first;
}

}  // namespace

Result<> Migration::run(AddressSpace& space, Range range) {
  for (;; yield_point()) {
    space.await_fork();
    if (range.size() > kBlockPages) range.first = skip_settled(*this, space, range);
    Range block = range & aligned_around(range.first, kBlockPages);
    if (!block.empty()) TRY(move_block(*this, space, block));
    if ((range.first = block.end) >= range.end) return {};
    if (interrupted(current_thread(), Interrupt::kFatalSignal)) return Error(EINTR);
  }
}
