// Addresses are handed out in slots, from a bitmap. A freed area's pages are free at once, since
// nobody uses their old addresses. Its slots wait for a grace period, in which every TLB is
// flushed.
#include "kernel/mem/vmalloc.hh"

#include "kernel/arch/irq/shootdown.hh"
#include "kernel/arch/mmu/paging.hh"
#include "kernel/mem/page.hh"
#include "kernel/mem/slab.hh"
#include "kernel/mem/vmstat.hh"
#include "kernel/sync/epoch.hh"

namespace {

// A slot's entries fill one cache line of a page table, and one word tells which of a table's
// slots are taken. The table exists while the word is not zero.
constexpr size_t kSlotPages = 8, kSlotBytes = kSlotPages * kPageSize;
constexpr size_t kSlotsPerTable = paging::kEntries / kSlotPages,
                 kSlots = kVmallocPages / kSlotPages;
static_assert(kSlotsPerTable == 64);

using Bitmap = std::array<u64, kSlots / kSlotsPerTable>;
alignas(kCacheLine) Guarded<Bitmap> taken;

u64 address_of(size_t slot) { return VMALLOC_BASE + slot * kSlotBytes; }
u64 bit_of(size_t slot) { return u64{1} << slot % kSlotsPerTable; }

u64* entry_for(u64 address, unsigned level = 0) {
  return paging::kernel_entry(address, level, [] {
    Page* table = allocate_zeroed_page(Use::kKernel);
    return table ? table->physical() : 0;
  });
}

Page* page_in(u64 entry) { return Page::at_frame((entry & paging::kAddressMask) >> kPageShift); }

// The entries for one page after another, whose tables exist. It finds each table once.
class EntryCursor {
 public:
  explicit EntryCursor(u64 address) : address_(address), entry_(entry_for(address)) {}
  u64& next() {
    if (paging::index(address_, 0) == 0) entry_ = entry_for(address_);
    address_ += kPageSize;
    return *entry_++;
  }

 private:
  u64 address_;
  u64* entry_;
};

// A run lies within one table, or else starts at one.
std::optional<size_t> find_free_run(const Bitmap& bitmap, size_t slots) {
  if (slots > kSlotsPerTable) {
    auto found = std::ranges::search_n(bitmap, round_up(slots, kSlotsPerTable) / kSlotsPerTable, 0);
    if (found.empty()) return std::nullopt;
    return (found.begin() - bitmap.begin()) * kSlotsPerTable;
  }
  for (size_t table = 0; table < bitmap.size(); table++) {
    u64 starts = ~bitmap[table];
    for (size_t length = 1; length < slots && starts; length++) starts &= starts >> 1;
    if (starts) return table * kSlotsPerTable + std::countr_zero(starts);
  }
  return std::nullopt;
}

// Its pages lie at the end of its slots. The entry below them holds its address, which being even
// maps nothing.
class Area final : public Retirable, public SlabAllocated<Area> {
 public:
  explicit Area(size_t pages) : pages_(pages) {}
  static Area* starting_at(const void* start) {
    return reinterpret_cast<Area*>(*entry_for(reinterpret_cast<u64>(start) - kPageSize));
  }

  u8* map() {
    if (!take_slots()) {
      delete this;
      return nullptr;
    }
    vmstat.vmalloc_pages.add(static_cast<i64>(pages_));
    EntryCursor entry(start() - kPageSize);
    entry.next() = reinterpret_cast<u64>(this);
    for (size_t count = 0; count < pages_; count++) {
      Page* page = allocate_page(Use::kObject);
      if (!page) return unmap(), nullptr;
      entry.next() = page->physical() | paging::kKernelData | paging::kGlobal;
    }
    return reinterpret_cast<u8*>(start());
  }

  void unmap() {
    EntryCursor entry(start() - kPageSize);
    entry.next() = 0;
    for (size_t count = 0; count < pages_; count++) {
      if (u64 bits = std::exchange(entry.next(), 0)) free_page(page_in(bits));
    }
    flush_everywhere_eventually();
    retire();
  }

 private:
  ~Area() override {
    auto bitmap = taken.lock();
    for (size_t slot = first_; slot < end_; slot++) {
      if (((*bitmap)[slot / kSlotsPerTable] &= ~bit_of(slot)) != 0) continue;
      // Some core may have the way to this table cached, and the next area here will have another.
      Page* table = page_in(std::exchange(*entry_for(address_of(slot), 1), 0));
      shoot_down(CoreSet::all(), {FlushRequest::Scope::kEverything});
      free_page(table);
    }
  }

  u64 start() const { return address_of(end_) - pages_ * kPageSize; }

  bool take_slots() {
    size_t slots = pages_ / kSlotPages + 1;
    auto bitmap = taken.lock();
    std::optional<size_t> first = find_free_run(*bitmap, slots);
    if (!first) return false;
    for (first_ = end_ = *first; end_ < first_ + slots; end_++) {
      u64& word = (*bitmap)[end_ / kSlotsPerTable];
      if (word == 0 && !entry_for(address_of(end_))) return false;
      word |= bit_of(end_);
    }
    return true;
  }

  const size_t pages_;
  size_t first_ = 0, end_ = 0;  // its slots
};

}  // namespace

[[gnu::noinline]] u8* vmalloc(size_t pages) {
  Area* area = may_allocate(Use::kObject) ? new Area(pages) : nullptr;
  return area ? area->map() : nullptr;
}

[[gnu::noinline]] void vfree(void* start) { Area::starting_at(start)->unmap(); }
