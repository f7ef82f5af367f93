#include "fs/procfs/regions.hh"

#include "kernel/sched/scheduler.hh"
#include "kernel/vdso/vdso.hh"

namespace proc {
namespace {

// The heap is a region of its own, and so is each page of the vDSO.
u64 limit_of(AddressSpace& space, u64 page) {
  std::optional<Mapping> mapping = space.mapping_of(page);
  if (mapping && is_vdso(mapping->source)) return page + 1;
  u64 heap = pages_for(space.heap().start);
  return page < heap ? heap : kUserPages.end;
}

}  // namespace

const char* anonymous_name(const AddressSpace& space, const Region& region) {
  if (region.source) return nullptr;
  auto holds = [&](u64 first, u64 end) { return !(region.range & Range{first, end}).empty(); };
  auto [start, end] = space.heap();
  if (holds(pages_for(start), pages_for(end))) return "heap";
  u64 stack = space.image.stack_pointer >> kPageShift;
  return holds(stack, stack + 1) ? "stack" : nullptr;
}

std::optional<Region> next_region(AddressSpace& space, u64 from) {
  while ((from = space.next_mapped({from, kUserPages.end})) < kUserPages.end) {
    yield_point();
    std::optional<AddressSpace::Area> area = space.first_area({from, limit_of(space, from)});
    if (!area) continue;
    Region region = {area->range, area->mapping, Ref<PageSource>::upgrade(area->mapping.source)};
    from = area->range.end;
    if (region.source.get() != area->mapping.source) continue;  // it has just been unmapped
    if (region.mapping.path.mount)
      region.path = PathRef(from_mapped(region.mapping.path, *region.source));
    return region;
  }
  return std::nullopt;
}

}  // namespace proc
