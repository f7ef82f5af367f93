// Stands in for the kernel's header of the same name: a file of bytes, and an address space that
// checks what the real one takes for granted.
#pragma once

#include <linux/mman.h>

#include <vector>

#include "kernel/arch/mmu/user.hh"
#include "tests/host/harness.hh"
#include "vm/radix/radix_array.hh"

inline constexpr Range kUserPages = {1 << 4, 0x7fff'ffff'f},
                       kStackPages = {0x7ff80'0000, 0x7ffff'ffc0};

struct PageSource {
  struct Contents : std::array<u8, kPageSize> {};
  std::vector<Contents> pages;
};

struct Mapping {
  u8 protection = PROT_NONE;
  PageSource* source = nullptr;
  u64 first_index = 0;
};

struct Executable {
  Result<> read(u64 offset, void* to, size_t count) const {
    if (count > size || offset > size - count) return Error(ENOEXEC);
    std::copy_n(reinterpret_cast<const u8*>(source->pages.data()) + offset, count,
                static_cast<u8*>(to));
    return {};
  }
  Mapping mapping(u8 protection, u64 first_index) const {
    return {protection, source, first_index};
  }

  PageSource* source;
  u64 size;
};

class AddressSpace {
 public:
  Result<u64> map_anywhere(u64 pages, const Mapping&) {
    CHECK(pages > 0);
    if (pages > kStackPages.first / 2) return Error(ENOMEM);
    return kStackPages.first - pages;
  }
  Result<> map_at(Range range, const Mapping& mapping) {
    CHECK(!range.empty() && kUserPages.covers(range) && (range & kStackPages).empty());
    CHECK(!mapping.source || mapping.first_index + range.size() <= mapping.source->pages.size());
    mapped.push_back(range);
    return {};
  }
  Result<> write(u64 address, std::span<const u8> from) {
    CHECK(mapped.back().covers({address >> kPageShift, pages_for(address + from.size())}));
    return {};
  }

  struct {
    bool is_random = true;
  } image;
  std::vector<Range> mapped;
};
