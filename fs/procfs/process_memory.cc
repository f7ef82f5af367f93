// The files of /proc/PID that add up a process's memory, or quote from it.
#include "fs/procfs/files.hh"
#include "fs/procfs/regions.hh"

namespace proc {
namespace {

// Stops at the first byte that cannot be read, or if `one_string` after the first null. It has safe
// points.
void print_memory_between(TextSink& text, AddressSpace& space, u64 start, u64 end,
                          bool one_string = false) {
  std::array<char, 512> chunk;
  for (; start < end; yield_point()) {
    size_t size = std::min(end, round_down(start + chunk.size(), chunk.size())) - start;
    if (!space.read(start, {reinterpret_cast<u8*>(chunk.data()), size})) return;
    std::string_view part(chunk.data(), size);
    if (size_t null = one_string ? part.find('\0') : part.npos; null != part.npos)
      return text.append(part.substr(0, null + 1));
    text.append(part);
    start += size;
  }
}

u64 code_pages(const AddressSpace& space) {
  return pages_for(space.image.code.end) - (space.image.code.first >> kPageShift);
}

// What no count keeps, in pages.
struct Kinds {
  explicit Kinds(AddressSpace& space) {
    for_each_region(space, [&](const Region& region) {
      const Mapping& mapping = region.mapping;
      u64 pages = region.range.size();
      if (mapping.is_stack) {
        stack += pages;
      } else if (mapping.protection & PROT_WRITE) {
        data += mapping.shared ? 0 : pages;
      } else if (mapping.protection & PROT_EXEC) {
        executable += pages;
      }
      if (region.is_shmem()) resident_shmem += space.residency(region.range).file;
    });
  }
  u64 stack = 0, data = 0, executable = 0, resident_shmem = 0;
};

}  // namespace

void print_memory_totals(TextSink& text, const Subject& subject) {
  AddressSpace* space = subject.space();
  if (!space) return text.append("0 0 0 0 0 0 0\n");
  u64 file = space->file_pages();
  text.print("%lu %lu %lu %lu 0 %lu 0\n", space->mapped_pages(), space->resident_pages() + file,
             file, code_pages(*space), space->data_pages());
}

void print_memory_status(TextSink& text, const Subject& subject) {
  auto space = Ref<AddressSpace>::upgrade(subject.space());
  if (!space) return;
  Kinds kinds(*space);
  u64 mapped = space->mapped_pages(), anonymous = space->resident_pages(),
      file = space->file_pages();
  u64 shmem = std::min(kinds.resident_shmem, file);
  u64 code = std::min(code_pages(*space), kinds.executable);
  AddressSpace::Sizes peaks = space->peaks();
  const Figure lines[] = {
      {"VmPeak", std::max(peaks.mapped, mapped)},
      {"VmSize", mapped},
      {"VmLck", space->locked_pages()},
      {"VmPin"},
      {"VmHWM", std::max(peaks.in_memory, anonymous + file)},
      {"VmRSS", anonymous + file},
      {"RssAnon", anonymous},
      {"RssFile", file - shmem},
      {"RssShmem", shmem},
      {"VmData", kinds.data},
      {"VmStk", kinds.stack},
      {"VmExe", code},
      {"VmLib", kinds.executable - code},
      {"VmPTE", space->overhead_pages()},
      {"VmSwap"},
      {"HugetlbPages"},
  };
  for (auto [label, pages] : lines) text.print("%s:\t%8lu kB\n", label, pages * kPageSize / 1024);
  text.print("CoreDumping:\t0\nTHP_enabled:\t%d\nuntag_mask:\t0x%lx\n",
             !space->image.refuses_huge_pages, ~u64{0});
}

// A program that has overwritten its arguments' last null has given itself a title, which may run
// on into the environment.
void print_arguments(TextSink& text, const Subject& subject) {
  auto space = Ref<AddressSpace>::upgrade(subject.space());
  if (!space) return;
  const AddressSpace::Image& image = space->image;
  u8 last = 0;
  bool has_title = space->read(image.environment - 1, {&last, 1}) && last != 0;
  u64 end =
      has_title ? std::min(image.environment_end, image.arguments + kPageSize) : image.environment;
  print_memory_between(text, *space, image.arguments, end, has_title);
}

Result<> print_environment(TextSink& text, const Subject& subject) {
  auto space = Ref<AddressSpace>::upgrade(TRY(subject.private_space()));
  if (space)
    print_memory_between(text, *space, space->image.environment, space->image.environment_end);
  return {};
}

Result<> print_auxiliary_vector(TextSink& text, const Subject& subject) {
  auto space = Ref<AddressSpace>::upgrade(TRY(subject.private_space()));
  if (space)
    print_memory_between(text, *space, space->image.auxiliary.first, space->image.auxiliary.end);
  return {};
}

Result<Path> executable_of(const Subject& subject) {
  AddressSpace* space = subject.space();
  auto* file = static_cast<File*>(space ? space->image.executable.get() : nullptr);
  if (!file) return Error(ENOENT);
  return file->path();
}

}  // namespace proc
