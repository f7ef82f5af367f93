#include "vm/userfault/watched_pages.hh"

#include "kernel/syscall/retry.hh"
#include "vm/space/steps.hh"

namespace {

// So many pages are supplied between safe points.
constexpr u64 kPagesInStep = paced(128);

// The state takes over a claim on the page. No page table has a page that is missing.
Result<> install(AddressSpace& space, LockedRange& locked, u64 page, Page& contents) {
  PageState state = locked.get(page);
  if (!state.mapped() || !space.watcher_of(state)) return Error(ENOENT);
  if (state.frame()) return Error(EEXIST);
  TRY(locked.isolate(page));
  state.set_frame(contents.frame(), false);
  locked.set_isolated(state);
  locked.counts.resident++;
  return {};
}

[[gnu::noinline]] Result<Page*> allocate_for(AddressSpace& space, u64 page) {
  MemoryPolicy policy = space.mapping_of(page).value_or(Mapping()).policy;
  Page* contents = TRY(or_no_memory(allocate_contents(policy, page, Use::kProgram)));
  vmstat.anonymous_pages.add(1);
  return contents;
}

// The copy may fault, so it comes before the lock.
[[gnu::flatten]] Result<> supply_copy(AddressSpace& space, u64 page, UserIn<u8> source) {
  Page* contents = TRY(allocate_for(space, page));
  AtExit discard([contents] { private_page::drop(*contents); });
  TRY(source.read(contents->data(), kPageSize));
  LockedRange locked(space, {page, page + 1});
  TRY(install(space, locked, page, *contents));
  discard.dismiss();
  return {};
}

// The pages share one, as they would after a fork, until they are written.
[[gnu::flatten]] Result<> supply_zeros(AddressSpace& space, Range range, u64& done) {
  Page* zeros = TRY(allocate_for(space, range.first));
  clear_page(zeros->data());
  AtExit let_go([zeros] { private_page::drop(*zeros); });
  LockedRange locked(space, range);
  for (u64 page = range.first; page < range.end; page++, done++) {
    TRY(install(space, locked, page, *zeros));
    private_page::share(*zeros);
  }
  return {};
}

}  // namespace

[[gnu::noinline, gnu::flatten]] PageWatcher* awaited_watcher(AddressSpace& space, u64 page) {
  PageState state = LockedRange(space, {page, page + 1}, LockedRange::Unchanging()).get(page);
  return state.mapped() && !state.frame() ? space.watcher_of(state) : nullptr;
}

[[gnu::flatten]] Coverage survey_watching(AddressSpace& space, Range range,
                                          const PageWatcher* own) {
  Coverage found;
  space.visit_in_steps(range, [&](LockedRange& locked, Range part) {
    locked.for_each_series(part, [&](Range run, PageState state) {
      if (!state.mapped()) return;
      const PageWatcher* watcher = space.watcher_of(state);
      found.mapped += run.size();
      if (state.file) found.of_files += run.size();
      if (watcher) found.watched += run.size();
      if (watcher && watcher != own) found.watched_by_others += run.size();
    });
  });
  return found;
}

// A page that has only been read maps the page of zeros, which its state does not record. So it
// counts as missing, and has to leave the page tables.
Result<> watch_pages(AddressSpace& space, Range range, unsigned watcher) {
  space.await_fork();
  return space.change_in_steps(range, [watcher](LockedRange& locked, Range part) -> Result<> {
    TRY(locked.cut(part));
    locked.withdraw(part, locked.survey_cores(part));
    locked.update(part, [watcher](Range, PageState state) {
      if (!state.mapped() || state.file) return state;
      state.file = {state.file.policy(), watcher};
      state.set_large(false);
      return state;
    });
    return {};
  });
}

Result<> supply_pages(AddressSpace& space, Range range, std::optional<UserIn<u8>> source,
                      u64& done) {
  auto supply_next = [&]() -> Result<> {
    space.await_fork();
    Range rest = {range.first + done, std::min(range.first + done + kPagesInStep, range.end)};
    if (!source) return supply_zeros(space, rest, done);
    for (u64 page = rest.first; page < rest.end; page++, done++)
      TRY(supply_copy(space, page, *source + done * kPageSize));
    return {};
  };
  for (;; yield_point()) {
    TRY(with_retry(supply_next));
    if (done == range.size()) return {};
    if (interrupted(current_thread(), Interrupt::kFatalSignal)) return Error(EINTR);
  }
}
