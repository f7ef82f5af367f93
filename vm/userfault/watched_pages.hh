// Marking pages as watched, and supplying those that are missing. The space may be another
// process's. All but the first have safe points, so the caller has a reference to it.
#pragma once

#include "kernel/arch/mmu/user.hh"
#include "vm/space/address_space.hh"

// Who is to supply the page. Null if it is there, or is not watched.
PageWatcher* awaited_watcher(AddressSpace& space, u64 page);

// What a range holds, in pages.
struct Coverage {
  u64 mapped = 0, of_files = 0, watched = 0;
  u64 watched_by_others = 0;
};
Coverage survey_watching(AddressSpace& space, Range range, const PageWatcher* own);

// It skips holes and files.
Result<> watch_pages(AddressSpace& space, Range range, unsigned watcher);

// Fills the range from `source`, or with zeros if there is none. It stops at a page that is there
// already with EEXIST, and at one that is not watched with ENOENT. `done` counts the pages.
Result<> supply_pages(AddressSpace& space, Range range, std::optional<UserIn<u8>> source,
                      u64& done);
