// The ELF loader maps nothing outside the file or outside a program's part of memory.
#include "kernel/exec/elf.hh"

#include <linux/elf-em.h>

#include "tests/host/parsers/inputs.hh"

u64 random_word() { return random_below(UINT64_MAX); }

namespace {

constexpr size_t kFileSize = 3 * kPageSize + 100;

Bytes headers() {
  constexpr u16 kCount = 4;
  bool fixed = one_in(2);
  u64 base = fixed ? 0x400000 : 0;
  Bytes bytes;
  append(bytes, elf64_hdr{.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64},
                          .e_type = fixed ? u16{ET_EXEC} : u16{ET_DYN},
                          .e_machine = EM_X86_64,
                          .e_entry = base + 0x100,
                          .e_phoff = sizeof(elf64_hdr),
                          .e_phentsize = sizeof(elf64_phdr),
                          .e_phnum = kCount});
  append(bytes, std::array<elf64_phdr, kCount>{{
                    {PT_INTERP, PF_R, 0x200, base + 0x200, 0, 20, 20},
                    {PT_LOAD, PF_R | PF_X, 0, base, 0, 0x1800, 0x1800},
                    {PT_LOAD, PF_R | PF_W, 0x1800, base + 0x2800, 0, 0x1100, 0x5000},
                    {PT_GNU_STACK, PF_R | PF_W},
                }});
  return bytes;
}

bool loads(const Bytes& start, size_t size) {
  PageSource source = {decltype(PageSource::pages)(pages_for(size))};
  if (size > 0) std::ranges::copy(start, source.pages[0].begin());
  AddressSpace space;
  auto image =
      map_elf(space, {&source, size}, one_in(2) ? ElfRole::kProgram : ElfRole::kInterpreter);
  CHECK(image || image.error() == ENOEXEC || image.error() == ENOMEM);
  if (!image) return false;
  CHECK(image->entry < USER_LIMIT && !space.mapped.empty());
  for (Range range : space.mapped) CHECK(range.end <= pages_for(image->end));
  return true;
}

}  // namespace

TEST(damaged_programs) {
  constexpr int kInputs = 100'000;
  int loaded = 0;
  for (int input = 0; input < kInputs; input++) {
    CHECK(input % 100 || loads(headers(), kFileSize));
    loaded += loads(damaged(headers()), one_in(8) ? random_below(kFileSize) : kFileSize);
  }
  CHECK(loaded > kInputs / 10 && loaded < kInputs * 9 / 10);
}
