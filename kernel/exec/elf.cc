#include "kernel/exec/elf.hh"

#include <linux/elf-em.h>

#include "kernel/lib/string.hh"
#include "kernel/mem/scratch_array.hh"
#include "vm/space/aslr.hh"

namespace {

constexpr u16 kUsualHeaders = 16, kMostHeaders = kPageSize / sizeof(elf64_phdr);

constexpr std::array<u8, kPageSize> kZeros{};

// The first page of a position-independent program.
u64 program_base(bool is_random) {
  constexpr u64 kLowest = 0x5500'0000'0000, kStep = 2 << 20, kPlaces = 1 << 21;
  return (kLowest + aslr_random(is_random) % kPlaces * kStep) >> kPageShift;
}

Result<elf64_hdr> read_header(const Executable& file) {
  elf64_hdr header;
  TRY(file.read(0, &header, sizeof header));
  bool valid = __builtin_memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
               header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == EM_X86_64 &&
               (header.e_type == ET_EXEC || header.e_type == ET_DYN) &&
               header.e_phentsize == sizeof(elf64_phdr) && header.e_phnum <= kMostHeaders;
  if (!valid) return Error(ENOEXEC);
  return header;
}

Range pages_of(u64 start, u64 size) { return {start >> kPageShift, pages_for(start + size)}; }

// The pages that the loadable segments span, at the file's own addresses.
Result<Range> check_segments(std::span<const elf64_phdr> segments, u64 file_size) {
  Range span = {UINT64_MAX, 0};
  for (const elf64_phdr& segment : segments) {
    if (segment.p_type != PT_LOAD || segment.p_memsz == 0) continue;
    bool in_file = segment.p_filesz == 0 || (segment.p_filesz <= file_size &&
                                             segment.p_offset <= file_size - segment.p_filesz &&
                                             (segment.p_vaddr - segment.p_offset) % kPageSize == 0);
    if (!in_file || segment.p_filesz > segment.p_memsz ||
        !is_user_range(segment.p_vaddr, segment.p_memsz)) {
      return Error(ENOEXEC);
    }
    Range pages = pages_of(segment.p_vaddr, segment.p_memsz);
    span = {std::min(span.first, pages.first), std::max(span.end, pages.end)};
  }
  if (span.end == 0) return Error(ENOEXEC);
  return span;
}

// In pages. As on Linux, one that is not a power of two is taken for none.
u64 largest_alignment(std::span<const elf64_phdr> segments) {
  u64 largest = 1;
  for (const elf64_phdr& segment : segments) {
    if (segment.p_type == PT_LOAD && std::has_single_bit(segment.p_align))
      largest = std::max<u64>(largest, segment.p_align >> kPageShift);
  }
  return largest;
}

u8 protection_of(const elf64_phdr& segment) {
  return (segment.p_flags & PF_R ? PROT_READ : 0) | (segment.p_flags & PF_W ? PROT_WRITE : 0) |
         (segment.p_flags & PF_X ? PROT_EXEC : 0);
}

Result<> map_segment(AddressSpace& space, const Executable& file, const elf64_phdr& segment,
                     u64 bias) {
  u64 start = segment.p_vaddr + bias, zeros_start = start + segment.p_filesz;
  Range zeros = pages_of(start, segment.p_memsz);
  u8 protection = protection_of(segment);
  if (segment.p_filesz > 0) {
    Range stored = pages_of(start, segment.p_filesz);
    TRY(space.map_at(stored, file.mapping(protection, segment.p_offset >> kPageShift)));
    zeros.first = stored.end;
    size_t slack = round_up(zeros_start, kPageSize) - zeros_start;
    if (segment.p_memsz > segment.p_filesz && protection & PROT_WRITE && slack > 0) {
      TRY(space.write(zeros_start, {kZeros.data(), slack}));
    }
  }
  if (zeros.empty()) return {};
  return space.map_at(zeros, {static_cast<u8>(protection | PROT_READ | PROT_WRITE)});
}

}  // namespace

Result<ElfImage> map_elf(AddressSpace& space, const Executable& file, ElfRole role) {
  elf64_hdr header = TRY(read_header(file));
  ScratchArray<elf64_phdr, kUsualHeaders> storage;
  std::span segments = TRY(storage.take(header.e_phnum));
  TRY(file.read(header.e_phoff, segments.data(), segments.size_bytes()));
  Range span = TRY(check_segments(segments, file.size));

  u64 first = span.first, pages = span.end - span.first;
  if (header.e_type == ET_DYN) {
    first = role == ElfRole::kInterpreter
                ? TRY(space.map_anywhere(pages, {}))
                : round_down(program_base(space.image.is_random), largest_alignment(segments));
  }
  if (first < kUserPages.first || first + pages > kStackPages.first) return Error(ENOEXEC);

  ElfImage image = {.bias = (first - span.first) << kPageShift,
                    .end = (first + pages) << kPageShift,
                    .header_count = header.e_phnum};
  image.entry = header.e_entry + image.bias;
  if (image.entry >= USER_LIMIT) return Error(ENOEXEC);
  for (const elf64_phdr& segment : segments) {
    if (segment.p_type == PT_INTERP && !image.interpreter)
      image.interpreter = {segment.p_offset, segment.p_filesz};
    if (segment.p_type == PT_GNU_STACK) image.executable_stack = segment.p_flags & PF_X;
    if (segment.p_type != PT_LOAD || segment.p_memsz == 0) continue;
    TRY(map_segment(space, file, segment, image.bias));
    u64 start = segment.p_vaddr + image.bias, end = start + segment.p_filesz;
    image.data = {std::max(image.data.first, start), std::max(image.data.end, end)};
    if (segment.p_flags & PF_X)
      image.code = {std::min(image.code.first, start), std::max(image.code.end, end)};
    if (u64 into = header.e_phoff - segment.p_offset; into < segment.p_filesz) {
      image.headers = segment.p_vaddr + into + image.bias;
    }
  }
  return image;
}
