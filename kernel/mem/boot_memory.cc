#include "kernel/mem/boot_memory.hh"

#include "kernel/arch/cpu/image.hh"
#include "kernel/arch/firmware/topology.hh"
#include "kernel/arch/mmu/direct_map.hh"
#include "kernel/arch/mmu/paging.hh"
#include "kernel/lib/string.hh"
#include "kernel/mem/pool.hh"
#include "kernel/mem/stack.hh"

extern "C" const u8 image_start[], data_start[], image_end[];

namespace {

constexpr u64 kFirstMegabyte = 1 << 20, kMappedByBoot = u64{4} << 30;

// Whole pages of RAM that nothing uses yet.
std::array<PhysicalRange, 1024> unused_ranges;
size_t unused_count;
std::span<PhysicalRange> unused() { return {unused_ranges.data(), unused_count}; }

u64 end_of_memory;

void reserve(PhysicalRange reserved) {
  u64 start = round_down(reserved.start, kPageSize), end = round_up(reserved.end, kPageSize);
  for (PhysicalRange& range : unused()) {
    if (range.end <= start || range.start >= end) continue;
    if (range.start >= start) {
      range.start = std::min(end, range.end);
      continue;
    }
    if (range.end > end && unused_count < unused_ranges.size())
      unused_ranges[unused_count++] = {end, range.end};
    range.end = start;
  }
}

// The lowest room within `bounds`, or zero. `alignment` is a power of two.
u64 take(u64 size, u64 alignment, PhysicalRange bounds) {
  u64 lowest = 0;
  for (const PhysicalRange& range : unused()) {
    u64 start = round_up(std::max(range.start, bounds.start), alignment);
    if (start + size <= std::min(range.end, bounds.end) && (!lowest || start < lowest))
      lowest = start;
  }
  if (lowest) reserve({lowest, lowest + size});
  return lowest;
}

u64 take_zeroed(u64 size) {
  u64 start = take(size, kPageSize, {0, kMappedByBoot});
  if (!start) panic("too little memory to boot");
  zero_bytes(at_physical(start), size);
  return start;
}

u64 allocate_boot_table() { return take_zeroed(kPageSize); }

// Each large page of the array describes one stretch of memory, and lies on its node if it can.
void map_page_array(PhysicalRange ram) {
  constexpr u64 kStretch = paging::kLargePageSize / sizeof(Page) * kPageSize;
  for (u64 at = round_down(ram.start, kStretch); at < ram.end; at += kStretch) {
    u64 address = reinterpret_cast<u64>(Page::at_frame(at >> kPageShift));
    if (*paging::kernel_entry(address, 1, allocate_boot_table)) continue;
    u64 physical = 0;
    // The stretches of a range share its start, so that they leave it in one piece.
    for (u64 lowest : {ram.start, u64{0}}) {
      if (!physical)
        physical = take(paging::kLargePageSize, paging::kLargePageSize, {lowest, end_of_memory});
    }
    if (!physical) panic("too little memory to boot");
    paging::map_large(address, physical, allocate_boot_table);
  }
}

PhysicalRange whole_pages(PhysicalRange range) {
  return {round_up(range.start, kPageSize), round_down(range.end, kPageSize)};
}

void map_ram(PhysicalRange range, direct_map::Kind kind = direct_map::Kind::kMemory) {
  if (range.start < range.end && !direct_map::add(range.start, range.end - range.start, kind))
    panic("the memory at %lx is out of reach", range.start);
}

u64 allocate_table() {
  Page* table = allocate_zeroed_page(Use::kKernel);
  return table ? table->physical() : 0;
}

}  // namespace

void map_memory() {
  for (PhysicalRange range : boot_info().memory) {
    range = whole_pages(range);
    if (range.start < range.end) unused_ranges[unused_count++] = range;
    end_of_memory = std::max(end_of_memory, range.end);
  }
  reserve({0, kFirstMegabyte});
  reserve({image_physical(image_start), image_physical(image_end)});
  reserve(boot_info().initramfs);

  direct_map::start(allocate_boot_table);
  // The code and constants come first, so that nothing makes a writable alias of them.
  map_ram({image_physical(image_start), image_physical(data_start)},
          direct_map::Kind::kReadOnlyMemory);
  for (PhysicalRange range : boot_info().memory) map_ram(whole_pages(range));
  map_ram({image_physical(data_start), image_physical(image_end)});
  map_ram(boot_info().initramfs);
  paging::build_kernel_half(allocate_boot_table);
}

void start_allocators() {
  for (PhysicalRange rest : boot_info().memory) {
    while (rest.start < rest.end) {
      u64 end = std::min(rest.end, node_at(rest.start).end);
      map_page_array({std::exchange(rest.start, end), end});
    }
  }
  if (kSanitized) checker::watch_memory(end_of_memory, take_zeroed);
  pool::start(at_physical<bool>(take_zeroed(end_of_memory / pool::kBlockBytes + 1)));
  for (PhysicalRange range : unused()) pool::add(range);
  // Programs map some of the image's pages, such as the vDSO's.
  pool::clear_descriptors({image_physical(image_start), image_physical(image_end)});
  direct_map::start(allocate_table);
}

CoreMemory allocate_core_memory(unsigned node, size_t variables_size) {
  Page* block = pool::take_block(node, std::bit_width(pages_for(variables_size) - 1));
  if (!block) return {};
  if (kSanitized) checker::pages_allocated(block->data(), size_t{1} << block->order, false);
  zero_bytes(block->data(), variables_size);
  for (u64 page = pages_for(variables_size); page < u64{1} << block->order; page++)
    free_page(block + page);
  return {block->data(), allocate_stack()};
}

void release_initramfs(size_t bytes) {
  static u64 released;
  PhysicalRange archive = boot_info().initramfs;
  u64 start = std::max(released, archive.start);
  u64 end = round_down(archive.start + bytes, kPageSize);
  if (end <= start) return;
  pool::add({start, end});
  released = end;
}
