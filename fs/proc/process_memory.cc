// The files of /proc/PID that describe a process's memory.
#include "fs/path.hh"
#include "fs/proc/files.hh"

namespace proc {
namespace {

// Stops at the first byte that cannot be read, or if `one_string` after the first null.
void print_memory_between(TextSink& text, AddressSpace& space, u64 start, u64 end,
                          bool one_string = false) {
  std::array<char, 512> chunk;
  while (start < end) {
    size_t size = std::min(end, round_down(start + chunk.size(), chunk.size())) - start;
    if (!space.read(start, {reinterpret_cast<u8*>(chunk.data()), size})) return;
    std::string_view part(chunk.data(), size);
    if (size_t null = one_string ? part.find('\0') : part.npos; null != part.npos)
      return text.append(part.substr(0, null + 1));
    text.append(part);
    start += size;
  }
}

// One line of `maps`.
struct Region {
  Range range;
  Mapping mapping;
  u64 private_pages = 0;
  bool is_first_stack = false;

  bool continues_as(Range next, const Mapping& other) const {
    return next.first == range.end && other.protection == mapping.protection &&
           other.shared == mapping.shared && other.is_stack == mapping.is_stack &&
           other.source == mapping.source &&
           (!other.source || other.first_index == mapping.first_index + range.size());
  }
};

// A mapping does not remember the name by which its file was opened. So the file is sought,
// starting where the last one was found.
class FileNamer {
 public:
  explicit FileNamer(const Location& program) : program_(program) {}

  void print(TextSink& text, Inode& inode) {
    Directory& root = current_task().fs().root();
    if (&inode != last_.inode) {
      last_ = &inode == program_.inode ? program_ : Location{&inode, last_.parent ?: &root};
      if (find_name(last_).empty()) last_.parent = nullptr;
    }
    static_cast<void>(print_path(text, last_, root));
  }

 private:
  Location program_, last_;
};

void print_region(TextSink& text, const Region& region, FileNamer& namer) {
  const Range& range = region.range;
  const Mapping& mapping = region.mapping;
  PageSource* source = mapping.source;
  auto [device, number, name] = source ? source->label() : PageSource::Label{};
  if (region.is_first_stack) name = "[stack]";
  auto letter = [&](int bit, char shown) { return mapping.protection & bit ? shown : '-'; };

  FixedText<128> line;
  line.print("%08lx-%08lx %c%c%c%c %08lx %02x:%02x %lu ", range.first << kPageShift,
             range.end << kPageShift, letter(PROT_READ, 'r'), letter(PROT_WRITE, 'w'),
             letter(PROT_EXEC, 'x'), mapping.shared ? 's' : 'p',
             source ? mapping.first_index << kPageShift : 0, major_of(device), minor_of(device),
             number);
  int width = name || number ? 73 : 0;  // names start in one column
  text.append(line.view());
  for (int column = line.view().size(); column < width; column++) text.append(" ");
  if (name) {
    text.append(name);
  } else if (number) {
    namer.print(text, static_cast<Inode&>(*source));
  }
  text.append("\n");
}

void print_sizes(TextSink& text, const Region& region) {
  auto line = [&](const char* label, u64 pages) {
    text.print("%-16s%8lu kB\n", label, pages * kPageSize / 1024);
  };
  line("Size:", region.range.size());
  line("Rss:", region.private_pages);
  line("Anonymous:", region.private_pages);
  line("Swap:", 0);
}

Result<> print_regions(TextSink& text, const Subject& subject, bool with_sizes) {
  AddressSpace* space = TRY(subject.private_space());
  if (!space) return {};
  FileNamer namer(*executable_of(subject));
  std::optional<Region> region;
  auto finish_region = [&] {
    if (!region) return;
    print_region(text, *region, namer);
    if (with_sizes) print_sizes(text, *region);
  };
  space->inspect(kUserPages, [&](Range range, const Mapping& mapping, bool resident) {
    if (!region || !region->continues_as(range, mapping)) {
      finish_region();
      region = {range, mapping};
    }
    region->range.end = range.end;
    region->is_first_stack = mapping.is_stack && range.end == space->image.stack_end;
    if (resident) region->private_pages += range.size();
  });
  finish_region();
  return {};
}

}  // namespace

void print_memory_totals(TextSink& text, const Subject& subject) {
  AddressSpace* space = subject.space();
  text.print("%lu %lu 0 0 0 0 0\n", space ? space->mapped_pages() : 0,
             space ? space->resident_pages() : 0);
}

// A program that has overwritten its arguments' last null has given itself a title, which may run
// on into the environment.
void print_arguments(TextSink& text, const Subject& subject) {
  AddressSpace* space = subject.space();
  if (!space) return;
  const AddressSpace::Image& image = space->image;
  u8 last = 0;
  bool has_title = space->read(image.environment - 1, {&last, 1}) && last != 0;
  u64 end =
      has_title ? std::min(image.environment_end, image.arguments + kPageSize) : image.environment;
  print_memory_between(text, *space, image.arguments, end, has_title);
}

Result<> print_environment(TextSink& text, const Subject& subject) {
  AddressSpace* space = TRY(subject.private_space());
  if (space) {
    print_memory_between(text, *space, space->image.environment, space->image.environment_end);
  }
  return {};
}

Result<> print_maps(TextSink& text, const Subject& subject) {
  return print_regions(text, subject, false);
}

Result<> print_maps_with_sizes(TextSink& text, const Subject& subject) {
  return print_regions(text, subject, true);
}

Result<Location> executable_of(const Subject& subject) {
  AddressSpace* space = subject.space();
  auto* file = static_cast<File*>(space ? space->image.executable.get() : nullptr);
  if (!file) return Error(ENOENT);
  return file->location();
}

}  // namespace proc
