#include "kernel/core_dump/segments.hh"

#include <linux/stat.h>

#include "fs/vfs/inode.hh"
#include "kernel/ptrace/remote_memory.hh"
#include "kernel/vdso/vdso.hh"

namespace {

bool starts_elf_file(AddressSpace& space, const proc::Region& region) {
  std::array<u8, SELFMAG> start;
  return region.mapping.first_index == 0 && region.mapping.protection & PROT_READ &&
         access_by_force(space, Access::kRead, region.range.first << kPageShift, start) &&
         __builtin_memcmp(start.data(), ELFMAG, SELFMAG) == 0;
}

bool has_name(const proc::Region& region) {
  if (!region.inode()) return false;
  Status status;
  region.inode()->describe(status, STATX_NLINK);
  return status.st_nlink > 0;
}

// What cannot be found in a file, as with Linux's default filter. An ELF file's first page lets a
// debugger check that it has the right one.
u64 pages_to_dump(AddressSpace& space, const proc::Region& region) {
  const Mapping& mapping = region.mapping;
  u64 all = region.range.size();
  if (is_vdso(mapping.source)) return mapping.first_index > 0 ? all : 0;  // not the clock's page
  if (mapping.flags & Mapping::kOmitFromDump) return 0;
  if (mapping.shared) return has_name(region) ? 0 : all;
  if (space.residency(region.range).anonymous > 0) return all;
  return mapping.source && starts_elf_file(space, region) ? 1 : 0;
}

u32 flags_for(u8 protection) {
  return (protection & PROT_READ ? PF_R : 0) | (protection & PROT_WRITE ? PF_W : 0) |
         (protection & PROT_EXEC ? PF_X : 0);
}

constexpr u64 kRunPages = 16;

// Where the first run with a private page starts, or else the range's end. A vast mapping that is
// hardly used is passed in steps that double.
u64 next_run_in_use(AddressSpace& space, Range range) {
  for (u64 step = kRunPages; !range.empty();) {
    Range ahead = {range.first, std::min(range.end, range.first + step)};
    if (space.residency(ahead).anonymous == 0) {
      range.first = ahead.end, step *= 2;
    } else if (step > kRunPages) {
      step = kRunPages;
    } else {
      break;
    }
  }
  return range.first;
}

}  // namespace

Result<> list_segments(AddressSpace& space, Vector<elf64_phdr>& segments) {
  for (u64 page = kUserPages.first; std::optional region = proc::next_region(space, page);) {
    if (current_task().is_killed()) return Error(EINTR);
    page = region->range.end;
    TRY(segments.push_back({.p_type = PT_LOAD,
                            .p_flags = flags_for(region->mapping.protection),
                            .p_vaddr = region->range.first << kPageShift,
                            .p_filesz = pages_to_dump(space, *region) << kPageShift,
                            .p_memsz = region->range.size() << kPageShift,
                            .p_align = kPageSize}));
  }
  return {};
}

Result<> write_segment(CoreFile& file, AddressSpace& space, const elf64_phdr& segment) {
  u64 first = segment.p_vaddr >> kPageShift, end = first + (segment.p_filesz >> kPageShift);
  std::optional<Mapping> mapping = space.mapping_of(first);
  bool is_anonymous = mapping && !mapping->source;
  std::array<u64, kPageSize / sizeof(u64)> words;
  std::span bytes(reinterpret_cast<u8*>(words.data()), kPageSize);
  for (u64 page = first; page < end; page++, yield_point()) {
    if (current_task().is_killed()) return Error(EINTR);
    if (is_anonymous && (page - first) % kRunPages == 0 &&
        (page = next_run_in_use(space, {page, end})) == end)
      break;
    if (access_by_force(space, Access::kRead, page << kPageShift, bytes) &&
        std::ranges::any_of(words, std::identity()))
      TRY(file.write(segment.p_offset + ((page - first) << kPageShift), bytes));
  }
  return {};
}
