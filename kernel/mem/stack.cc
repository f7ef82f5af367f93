#include "kernel/mem/stack.hh"

#include "kernel/arch/paging.hh"
#include "kernel/arch/shootdown.hh"
#include "kernel/mem/page.hh"
#include "kernel/sync/epoch.hh"

namespace {

// A slot's entries fill one cache line of a page table, and one word tells which of a table's
// slots are taken.
constexpr size_t kStackPages = 6, kSlotPages = 8, kSlotBytes = kSlotPages * kPageSize;
constexpr size_t kSlotsPerTable = paging::kEntries / kSlotPages, kMaxStacks = 1 << 20;
static_assert(kSlotsPerTable == 64);

using Slots = std::array<u64, kMaxStacks / kSlotsPerTable>;
alignas(kCacheLine) Guarded<Slots> taken;

struct Spares {
  std::array<u8*, 16> tops;
  size_t count;
};
PER_CORE PerCore<Spares> spares;

u64 bottom_of(const u8* top) { return reinterpret_cast<u64>(top) - kStackPages * kPageSize; }

u64 new_table() {
  Page* table = allocate_zeroed_page(Use::kKernel);
  return table ? table->physical() : 0;
}

std::span<u64> entries_of(const u8* top) {
  return {paging::kernel_entry(bottom_of(top), 0, new_table), kStackPages};
}

Page* page_in(u64 entry) { return Page::at_frame((entry & paging::kAddressMask) >> kPageShift); }

u8* take_slot() {
  auto slots = taken.lock();
  auto word = std::ranges::find_if(*slots, [](u64 bits) { return ~bits != 0; });
  if (word == slots->end()) return nullptr;
  unsigned bit = std::countr_one(*word);
  u64 slot = (word - slots->begin()) * kSlotsPerTable + bit;
  u8* top = reinterpret_cast<u8*>(KERNEL_STACKS_BASE + (slot + 1) * kSlotBytes);
  if (!paging::kernel_entry(bottom_of(top), 0, new_table)) return nullptr;
  *word |= u64{1} << bit;
  return top;
}

void give_slot(const u8* top) {
  u64 slot = (bottom_of(top) - KERNEL_STACKS_BASE) / kSlotBytes;
  auto slots = taken.lock();
  u64& word = (*slots)[slot / kSlotsPerTable];
  word &= ~(u64{1} << slot % kSlotsPerTable);
  if (word != 0) return;

  // Some core may have the way to this table cached, and the next stack here will have another.
  Page* table = page_in(std::exchange(*paging::kernel_entry(bottom_of(top), 1, new_table), 0));
  shoot_down(CoreSet::all());
  free_page(table);
}

// An unmapped stack, whose address some TLB may remember. It lives in the stack's lowest page.
class Remains final : public Retirable {
 public:
  explicit Remains(const u8* top) : top_(top) {
    for (u64& entry : entries_of(top)) pages_.push_back(page_in(std::exchange(entry, 0)));
    flush_everywhere_eventually();
  }

 private:
  void reclaim() override {
    give_slot(top_);
    retire_pages(pages_);
  }

  const u8* top_;
  PageList pages_;
};

void unmap_stack(const u8* top) {
  (new (page_in(entries_of(top)[0])->data()) Remains(top))->retire();
}

[[gnu::noinline]] u8* map_stack() {
  PageList pages;
  AtExit free_leftovers([&] {
    while (Page* page = pages.pop_front()) free_page(page);
  });
  for (size_t count = 0; count < kStackPages; count++) {
    Page* page = allocate_page(Use::kObject);
    if (!page) return nullptr;
    pages.push_back(page);
  }
  u8* top = take_slot();
  if (!top) return nullptr;
  for (u64& entry : entries_of(top)) entry = pages.pop_front()->physical() | paging::kKernelData;
  return top;
}

}  // namespace

u8* allocate_stack() {
  Spares& own = *spares;
  return own.count > 0 ? own.tops[--own.count] : map_stack();
}

void free_stack(u8* top) {
  Spares& own = *spares;
  if (own.count == own.tops.size()) return unmap_stack(top);
  own.tops[own.count++] = top;
}

void drain_stack_cache() {
  for (Spares& own = *spares; own.count > 0;) unmap_stack(own.tops[--own.count]);
}
