// /proc/PID/maps, smaps and smaps_rollup.
#include "fs/names/path_text.hh"
#include "fs/procfs/files.hh"
#include "fs/procfs/regions.hh"
#include "kernel/vdso/vdso.hh"

namespace proc {
namespace {

const char* special_name(AddressSpace& space, const Region& region) {
  if (is_vdso(region.source.get())) return region.mapping.first_index == 0 ? "vvar" : "vdso";
  return anonymous_name(space, region);
}

// All of a line but its name.
void print_place(TextSink& text, Range range, const Mapping& mapping, bool is_named) {
  constexpr size_t kNameColumn = 73;
  PageSource::Label label = mapping.source ? mapping.source->label() : PageSource::Label{};
  auto letter = [&](int bit, char shown) { return mapping.protection & bit ? shown : '-'; };
  FixedText<128> line;
  line.print("%08lx-%08lx %c%c%c%c %08lx %02x:%02x %lu ", range.first << kPageShift,
             range.end << kPageShift, letter(PROT_READ, 'r'), letter(PROT_WRITE, 'w'),
             letter(PROT_EXEC, 'x'), mapping.shared ? 's' : 'p',
             label.number ? mapping.first_index << kPageShift : 0, major_of(label.device),
             minor_of(label.device), label.number);
  text.append(line.view());
  if (!is_named) return;
  for (size_t column = std::min(line.view().size(), kNameColumn - 1); column < kNameColumn;
       column++)
    text.append(" ");
}

void print_heading(TextSink& text, AddressSpace& space, const Region& region) {
  const char* name = special_name(space, region);
  print_place(text, region.range, region.mapping, name || region.inode());
  if (name) {
    text.print("[%s]", name);
  } else if (region.inode()) {
    static_cast<void>(print_path(text, region.path.get(), current_task().fs().root(), "\n"));
  }
  text.append("\n");
}

// In bytes. A share is a size divided among those who use the pages.
struct Figures {
  u64 resident = 0, shared = 0, anonymous = 0, large = 0;
  u64 anonymous_share = 0, file_share = 0, shmem_share = 0, locked_share = 0;

  void add(AddressSpace& space, const Region& region) {
    AddressSpace::Residency found = space.residency(region.range);
    // A file's pages do not count their users, so its mappings stand in for them.
    u64 middle = region.mapping.first_index + region.range.size() / 2;
    u64 users =
        found.file && region.source ? std::max<u64>(region.source->count_mappings(middle), 1) : 1;
    u64 share = found.file * kPageSize / users;
    resident += (found.anonymous + found.file) * kPageSize;
    shared += (found.shared_anonymous + (users > 1 ? found.file : 0)) * kPageSize;
    anonymous += found.anonymous * kPageSize;
    large += found.large * kPageSize;
    anonymous_share += found.anonymous_share;
    (region.is_shmem() ? shmem_share : file_share) += share;
    if (region.mapping.flags & Mapping::kLocked) locked_share += found.anonymous_share + share;
  }

  // No page has a copy anywhere else, so all are dirty.
  void print(TextSink& text, bool by_kind) const {
    u64 share = anonymous_share + file_share + shmem_share;
    print_sizes(text, {{"Rss:", resident}, {"Pss:", share}, {"Pss_Dirty:", share}}, 1);
    if (by_kind) {
      print_sizes(
          text,
          {{"Pss_Anon:", anonymous_share}, {"Pss_File:", file_share}, {"Pss_Shmem:", shmem_share}},
          1);
    }
    print_sizes(text,
                {{"Shared_Clean:"},
                 {"Shared_Dirty:", shared},
                 {"Private_Clean:"},
                 {"Private_Dirty:", resident - shared},
                 {"Referenced:", resident},
                 {"Anonymous:", anonymous},
                 {"KSM:"},
                 {"LazyFree:"},
                 {"AnonHugePages:", large},
                 {"ShmemPmdMapped:"},
                 {"FilePmdMapped:"},
                 {"Shared_Hugetlb:"},
                 {"Private_Hugetlb:"},
                 {"Swap:"},
                 {"SwapPss:"},
                 {"Locked:", locked_share}},
                1);
  }
};

void print_flags(TextSink& text, const Mapping& mapping) {
  auto has = [&](u8 flag) { return (mapping.flags & flag) != 0; };
  auto permits = [&](u8 right) { return (mapping.protection & right) != 0; };
  const std::pair<const char*, bool> flags[] = {
      {"rd", permits(PROT_READ)},
      {"wr", permits(PROT_WRITE)},
      {"ex", permits(PROT_EXEC)},
      {"sh", mapping.shared && mapping.may_write()},
      {"mr", true},
      {"mw", mapping.may_write()},
      {"me", (mapping.max_protection & PROT_EXEC) != 0},
      {"ms", mapping.shared},
      {"gd", mapping.is_stack},
      {"lo", has(Mapping::kLocked)},
      {"dc", has(Mapping::kOmitOnFork)},
      {"ac", permits(PROT_WRITE) && !mapping.shared && !has(Mapping::kNoReserve)},
      {"nr", has(Mapping::kNoReserve)},
      {"wf", has(Mapping::kWipeOnFork)},
      {"dd", has(Mapping::kOmitFromDump)},
      {"nh", has(Mapping::kNoChunks)},
  };
  text.append("VmFlags: ");
  for (auto [name, holds] : flags) {
    if (holds) text.print("%s ", name);
  }
  text.append("\n");
}

void print_details(TextSink& text, AddressSpace& space, const Region& region) {
  const Mapping& mapping = region.mapping;
  print_sizes(text, {{"Size:", region.range.size()}, {"KernelPageSize:", 1}, {"MMUPageSize:", 1}});
  Figures figures;
  figures.add(space, region);
  figures.print(text, false);
  text.print("THPeligible:    %8d\n", region.range.size() >= kLargePages && !mapping.source &&
                                          !mapping.is_stack &&
                                          !(mapping.flags & Mapping::kNoChunks));
  print_flags(text, mapping);
}

Result<> print_regions(TextSink& text, const Subject& subject, bool with_details) {
  auto space = Ref<AddressSpace>::upgrade(TRY(subject.private_space()));
  if (!space) return {};
  for_each_region(*space, [&](const Region& region) {
    print_heading(text, *space, region);
    if (with_details) print_details(text, *space, region);
  });
  return {};
}

}  // namespace

Result<> print_maps(TextSink& text, const Subject& subject) {
  return print_regions(text, subject, false);
}

Result<> print_maps_with_sizes(TextSink& text, const Subject& subject) {
  return print_regions(text, subject, true);
}

Result<> print_sizes_of_maps(TextSink& text, const Subject& subject) {
  auto space = Ref<AddressSpace>::upgrade(TRY(subject.private_space()));
  if (!space) return Error(ESRCH);
  Figures figures;
  Range whole;
  for_each_region(*space, [&](const Region& region) {
    whole = {whole.empty() ? region.range.first : whole.first, region.range.end};
    figures.add(*space, region);
  });
  print_place(text, whole, {}, true);
  text.append("[rollup]\n");
  figures.print(text, true);
  return {};
}

}  // namespace proc
