#include "kernel/arch/cpu/tlb.hh"

#include "kernel/arch/cpu/counters.hh"
#include "kernel/arch/cpu/features.hh"
#include "kernel/arch/cpu/tlb_instructions.hh"

namespace tlb {
namespace {

constexpr u64 kKeepEntries = u64{1} << 63;  // in a value for CR3

// Tag zero is the kernel's, and has no space.
struct Tags {
  static constexpr u8 kCount = 64;
  std::array<Space, kCount> spaces;
  u8 current, newest;

  u8 give_to(Space space) {
    newest = newest % (kCount - 1) + 1;
    spaces[newest] = space;
    return newest;
  }
};
PER_CORE PerCore<Tags> tags;

void load(u64 root_and_tag) {
  count_event(Event::kRootLoad);
  cpu::write_cr3(root_and_tag);
}

void load_and_flush(u64 root_and_tag) {
  count_event(Event::kTlbFlush);
  load(root_and_tag);
}

}  // namespace

void Presence::enter(u64 root, Space space) {
  unsigned last_place = place_.exchange(this_core());  // pairs with the fence in note_removal()
  if (!cpu::in_use.pcid) return load_and_flush(root);

  Tags& own = *tags;
  bool has_tag = own.spaces[tag_] == space;
  if (!has_tag) tag_ = own.give_to(space);
  own.current = tag_;
  bool is_intact = has_tag && last_place == (this_core() | kResting);
  is_intact ? load(root | tag_ | kKeepEntries) : load_and_flush(root | tag_);
}

void Presence::enter_empty(u64 root, Space space) {
  if (cpu::in_use.pcid || cpu::read_cr3() != root) return enter(root, space);
  place_.store(this_core());
}

// The table's task may be starting on another core already.
void Presence::leave() {
  unsigned here = this_core();
  place_.compare_exchange_strong(here, here | kResting);
}

std::optional<unsigned> Presence::note_removal() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  unsigned place = place_.load(relaxed);
  // If the table is loaded meanwhile, this ends with the core.
  while (place & kResting && place != kNowhere && !place_.compare_exchange_weak(place, kNowhere))
    continue;
  return place & kResting ? std::nullopt : std::optional(place);
}

void enter_kernel(u64 root) {
  if (!cpu::in_use.pcid) return load_and_flush(root);
  tags->current = 0;
  load(root | kKeepEntries);
}

void replace_empty_root(u64 root) {
  cpu::in_use.pcid ? load(root | tags->current | kKeepEntries) : load_and_flush(root);
}

void flush_pages(Pages pages) {
  constexpr u64 kMostSingleFlushes = 33;  // as on Linux
  u64 first = pages.first & -pages.step;
  if (pages.end - first > kMostSingleFlushes * pages.step) return flush_space();
  for (u64 page = first; page < pages.end; page += pages.step) {
    count_event(Event::kPageFlush);
    cpu::invalidate_page(page << kPageShift);
  }
}

void flush_space() { load_and_flush(cpu::read_cr3()); }

// A test takes this function out by its name.
[[gnu::noipa]] void flush_pages_of(Space space, Pages pages) {
  Tags& own = *tags;
  if (!cpu::in_use.pcid || own.spaces[own.current] == space) return flush_pages(pages);
  std::ranges::replace(own.spaces, space, Space());
}

void flush_all_spaces() {
  Tags& own = *tags;
  Space loaded = own.spaces[own.current];
  own.spaces = {};
  own.spaces[own.current] = loaded;
  flush_space();
}

void flush_everything() {
  count_event(Event::kTlbFlush);
  cpu::invalidate_all();
}

}  // namespace tlb
