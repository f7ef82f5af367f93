// The shadow, which the compiler's instrumentation reads before every load and store.
//
// It spans the kernel's half of the address space. Only physical memory's part is real: the rest is
// one page of zeros, behind one table of each level.
#include "kernel/arch/cpu/image.hh"
#include "kernel/arch/cpu/tlb_instructions.hh"
#include "kernel/arch/mmu/paging.hh"
#include "kernel/check/checkers.hh"

extern "C" void* __real_memset(void* to, int byte, size_t size);

namespace checker {
namespace {

constexpr unsigned kScale = 3;
constexpr u64 kGranule = 1 << kScale;
constexpr u64 kShadowOffset = 0xdfff'b000'0000'0000;  // the compiler is told it too, in build.mk

using Table = std::array<u64, paging::kEntries>;
// The page of zeros, and then the table of each level that leads to it.
alignas(kPageSize) std::array<Table, paging::kLevels> blank;
u64 watched_bytes;

u8* shadow(u64 address) { return reinterpret_cast<u8*>((address >> kScale) + kShadowOffset); }
u8* shadow(const void* memory) { return shadow(reinterpret_cast<u64>(memory)); }

u64 blank_physical(unsigned level) { return image_physical(&blank[level]); }

void map_real_shadow(u64 address, u64 (*take_zeroed)(u64)) {
  u64* table = at_physical<u64>(paging::kernel_root());
  for (unsigned level = paging::kLevels; level-- > 0;) {
    u64& entry = table[paging::index(address, level)];
    if ((entry & paging::kAddressMask) == blank_physical(level)) {
      u64 copy = take_zeroed(kPageSize);
      *at_physical<Table>(copy) = blank[level];
      entry = copy | paging::kKernelData | (level == 0 ? paging::kGlobal : 0);
    }
    table = at_physical<u64>(entry & paging::kAddressMask);
  }
  cpu::invalidate_page(address);
}

}  // namespace

static void map_blank_shadow() {
  for (unsigned level = 1; level < paging::kLevels; level++) {
    u64 flags = level == 1 ? paging::kPresent | paging::kGlobal : paging::kKernelData;
    for (u64& entry : blank[level]) entry = blank_physical(level - 1) | flags;
  }
  u64 boot_root;
  asm("mov %%cr3, %0" : "=r"(boot_root));
  auto blank_top = [] { return blank_physical(paging::kLevels - 1); };
  const std::array<u64, 4> regions = {DIRECT_MAP_BASE, PAGE_ARRAY_BASE, VMALLOC_BASE,
                                      KERNEL_IMAGE_BASE};
  // The boot loader's tables first, because the code that edits the kernel's own is instrumented.
  for (u64 region : regions) {
    unsigned slot = paging::index(reinterpret_cast<u64>(shadow(region)), paging::kLevels - 1);
    reinterpret_cast<volatile u64*>(boot_root)[slot] = blank_top() | paging::kKernelData;
  }
  for (u64 region : regions)
    paging::kernel_entry(reinterpret_cast<u64>(shadow(region)), paging::kLevels - 2, blank_top);
}

static void on_watch_memory(u64 end_of_memory, u64 (*take_zeroed)(u64)) {
  for (u64 at = 0; at < end_of_memory; at += kPageSize * kGranule)
    map_real_shadow(reinterpret_cast<u64>(shadow(at_physical(at))), take_zeroed);
  watched_bytes = end_of_memory;
}

void poison(const void* memory, size_t size, Poison why) {
  __real_memset(shadow(memory), why, size / kGranule);
}

void allow(const void* memory, size_t size) {
  __real_memset(shadow(memory), 0, size / kGranule);
  if (size % kGranule) shadow(memory)[size / kGranule] = size % kGranule;
}

u8 shadow_of(const void* memory) { return *shadow(memory); }

const u8* first_poisoned(const void* memory, size_t size) {
  if (physical_address(memory) >= watched_bytes) return nullptr;
  u64 start = reinterpret_cast<u64>(memory), end = start + size;
  for (u64 at = round_down(start, kGranule); at < end && size > 0; at += kGranule) {
    if (at % (kGranule * 8) == 0 && *reinterpret_cast<u64*>(shadow(at)) == 0) {
      at += kGranule * 7;
    } else if (u8 allowed = *shadow(at)) {
      u64 bad = std::max(start, at + (allowed < kGranule ? allowed : 0));
      if (bad < end) return reinterpret_cast<u8*>(bad);
    }
  }
  return nullptr;
}

void start() {
  map_blank_shadow();
  watch_memory = on_watch_memory;
  watch_heap();
  watch_locks();
  start_injection();
}

}  // namespace checker
