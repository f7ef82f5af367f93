// Mapping ELF programs.
#pragma once

#include <linux/elf.h>

#include "kernel/exec/executable.hh"

// Addresses are where it was mapped.
struct ElfImage {
  u64 bias = 0;  // what was added to the file's addresses
  u64 entry = 0, end = 0;
  Range code = {UINT64_MAX, 0}, data;  // in bytes, as far as the file fills them
  u64 headers = 0;
  u16 header_count = 0;
  bool executable_stack = false;
  struct Extent {
    u64 offset, size;
  };
  std::optional<Extent> interpreter;  // where the file names one
};

enum class ElfRole : u8 { kProgram, kInterpreter };
Result<ElfImage> map_elf(AddressSpace& space, const Executable& file, ElfRole role);
