#include "kernel/arch/mmu/direct_map.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/cpu/layout.hh"
#include "kernel/arch/mmu/paging.hh"

namespace direct_map {
namespace {

using paging::kLargePageSize;

// These two bits of an entry choose among the first four types in the page attribute table.
constexpr u64 kWriteCombining = 1 << 3, kUncached = 3 << 3;

u64 (*table_source)();
u64 end_of_addresses = u64{4} << 30;

// The console's screen and port.
struct Device {
  u64 start, size;
  Kind kind;
};
std::array<Device, 4> early_devices;
unsigned early_count;

// The firmware's memory type ranges (MTRRs) that are finer than a large page. Such a page has no
// defined type if it holds part of one.
struct TypeRange {
  u64 base, mask;
};
std::array<TypeRange, 32> fine_ranges;
unsigned fine_count;

void read_type_ranges() {
  constexpr cpu::Feature kTypeRanges{1, &cpu::Leaf::edx, 12};
  constexpr u32 kCapabilitiesMsr = 0xfe, kFirstRangeMsr = 0x200;
  constexpr u64 kValid = 1 << 11;
  u64 count = cpu::has(kTypeRanges) ? cpu::read_msr(kCapabilitiesMsr) & 0xff : 0;
  for (u32 range = 0; range < std::min(count, fine_ranges.size()); range++) {
    u64 mask = cpu::read_msr(kFirstRangeMsr + 2 * range + 1);
    if (!(mask & kValid) || (mask & paging::kAddressMask) % kLargePageSize == 0) continue;
    fine_ranges[fine_count++] = {cpu::read_msr(kFirstRangeMsr + 2 * range),
                                 round_down(mask, kLargePageSize)};
  }
}

// The fixed ranges divide the first megabyte.
bool has_one_type(u64 large_page) {
  auto divides = [&](TypeRange range) { return ((large_page ^ range.base) & range.mask) == 0; };
  return large_page != 0 &&
         std::ranges::none_of(std::span(fine_ranges.data(), fine_count), divides);
}

u64 bits_for(Kind kind) {
  constexpr u64 kData = paging::kKernelData | paging::kGlobal;
  switch (kind) {
    case Kind::kReadOnlyMemory: return kData & ~paging::kWritable;
    case Kind::kRegisters: return kData | kUncached;
    case Kind::kFramebuffer: return kData | kWriteCombining;
    default: return kData;
  }
}

bool enter(u64 start, u64 end, u64 bits) {
  for (u64 at = start; at < end;) {
    u64* large = paging::kernel_entry(DIRECT_MAP_BASE + at, 1, table_source);
    if (!large) return false;
    if (!*large && at % kLargePageSize == 0 && end - at >= kLargePageSize && has_one_type(at))
      *large = at | bits | paging::kLarge;
    if (*large & paging::kLarge) {
      at = round_up(at + 1, kLargePageSize);
      continue;
    }
    u64* small = paging::kernel_entry(DIRECT_MAP_BASE + at, 0, table_source);
    if (!small) return false;
    if (!*small) *small = at | bits;
    at += kPageSize;
  }
  return true;
}

}  // namespace

bool add(u64 start, u64 size, Kind kind) {
  if (start >= end_of_addresses || size > end_of_addresses - start) return false;
  if (table_source)
    return enter(round_down(start, kPageSize), round_up(start + size, kPageSize), bits_for(kind));
  if (kind != Kind::kRegisters && kind != Kind::kFramebuffer) return true;
  if (early_count == early_devices.size()) return false;
  early_devices[early_count++] = {start, size, kind};
  return true;
}

void start(u64 (*new_table)()) {
  constexpr u32 kSizesLeaf = 0x8000'0008;
  if (std::exchange(table_source, new_table)) return;
  unsigned width = std::clamp(cpu::identify(kSizesLeaf).eax & 0xff, 36U, 52U);
  end_of_addresses = std::min<u64>(u64{1} << width, PAGE_ARRAY_BASE - DIRECT_MAP_BASE);
  read_type_ranges();
  enable_write_combining();
  for (auto [first, size, kind] : std::span(early_devices.data(), early_count)) {
    if (!add(first, size, kind)) panic("too little memory to boot");
  }
}

// The table is as after a reset, but with write-combining in place of write-through.
void enable_write_combining() {
  constexpr u32 kAttributeTableMsr = 0x277;
  cpu::write_msr(kAttributeTableMsr, 0x0007'0406'0007'0106);
}

}  // namespace direct_map
