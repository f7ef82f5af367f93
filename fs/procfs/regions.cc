#include "fs/procfs/regions.hh"

#include "kernel/sched/scheduler.hh"
#include "kernel/vdso/vdso.hh"

namespace proc {
namespace {

Range step_from(const AddressSpace& space, u64 page, u64 end) {
  return {page, std::min(space.end_of_step(page), end)};
}

// The heap is a region of its own, and so is each page of the vDSO.
u64 limit_of(AddressSpace& space, const Region& region) {
  if (is_vdso(region.source.get())) return region.range.first + 1;
  u64 heap = pages_for(space.heap().start);
  return region.range.first < heap ? heap : kUserPages.end;
}

void extend(AddressSpace& space, Region& region) {
  u64 limit = limit_of(space, region);
  u64& end = region.range.end;
  for (end = std::min(end, limit); end < limit; yield_point()) {
    Mapping sequel = region.mapping;
    if (sequel.source) sequel.first_index += region.range.size();
    if (space.mapping_of(end) != sequel) return;
    std::optional<AddressSpace::Area> area = space.first_area(step_from(space, end, limit));
    if (!area || area->range.first != end) return;
    end = area->range.end;
  }
}

}  // namespace

std::optional<Region> next_region(AddressSpace& space, u64 from) {
  while (from < kUserPages.end) {
    yield_point();
    Range step = step_from(space, from, kUserPages.end);
    std::optional<AddressSpace::Area> area = space.first_area(step);
    from = area ? area->range.end : step.end;
    if (!area) continue;
    Region region = {area->range, area->mapping, Ref<PageSource>::upgrade(area->mapping.source)};
    if (region.source.get() != area->mapping.source) continue;  // it has just been unmapped
    if (region.mapping.path.mount)
      region.path = PathRef(from_mapped(region.mapping.path, *region.source));
    extend(space, region);
    return region;
  }
  return std::nullopt;
}

AddressSpace::Residency residency_of(AddressSpace& space, Range range) {
  AddressSpace::Residency sum;
  for (u64 page = range.first; page < range.end; yield_point()) {
    Range step = step_from(space, page, range.end);
    space.add_residency(step, sum);
    page = step.end;
  }
  return sum;
}

}  // namespace proc
