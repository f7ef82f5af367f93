#include "kernel/arch/mmu/paging.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/cpu/image.hh"
#include "kernel/arch/cpu/tlb.hh"

extern "C" const u8 text_start[], text_end[], data_start[], image_end[];

namespace paging {
namespace {

alignas(kPageSize) std::array<u64, kEntries> root;

// The root's entries that are in use.
std::array<u16, kEntries / 2> slots;
unsigned slot_count;
u64 slot_lines;

void note_slot(unsigned slot) {
  slots[slot_count++] = slot;
  slot_lines |= u64{1} << slot * sizeof(u64) / kCacheLine;
}

u64 protection_of(const u8* image_page) {
  if (image_page < text_end) return 0;
  return image_page < data_start ? kNoExecute : kNoExecute | kWritable;
}

}  // namespace

u64 kernel_root() { return image_physical(root.data()); }

u64 add_kernel_half(void* table) {
  for (u16 slot : std::span(slots.data(), slot_count)) static_cast<u64*>(table)[slot] = root[slot];
  return slot_lines;
}

u64* kernel_entry(u64 address, unsigned level, u64 (*new_table)()) {
  u64* table = root.data();
  for (unsigned above = kLevels - 1; above > level; above--) {
    u64& entry = table[index(address, above)];
    if (!entry) {
      u64 physical = new_table();
      if (!physical) return nullptr;
      entry = physical | kPresent | kWritable | kAccessed;
      if (table == root.data()) note_slot(index(address, above));
    }
    table = at_physical<u64>(entry & kAddressMask);
  }
  return &table[index(address, level)];
}

void map_large(u64 address, u64 physical, u64 (*new_table)()) {
  *kernel_entry(address, 1, new_table) = physical | kKernelData | kLarge | kGlobal;
}

void build_kernel_half(u64 (*new_table)()) {
  for (const u8* page = text_start; page < image_end; page += kPageSize) {
    *kernel_entry(reinterpret_cast<u64>(page), 0, new_table) =
        image_physical(page) | kPresent | kAccessed | kDirty | kGlobal | protection_of(page);
  }
  kernel_entry(PAGE_ARRAY_BASE, kLevels - 2, new_table);
  kernel_entry(VMALLOC_BASE, kLevels - 2, new_table);
  tlb::enter_kernel(kernel_root());
}

}  // namespace paging
