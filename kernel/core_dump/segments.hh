// The memory in a core file: a segment for each region of the address space.
#pragma once

#include <linux/elf.h>

#include "fs/procfs/regions.hh"
#include "kernel/core_dump/core_file.hh"
#include "kernel/mem/vector.hh"

// Their offsets in the file are not filled in.
Result<> list_segments(AddressSpace& space, Vector<elf64_phdr>& segments);
// Pages of zeros, and those that cannot be read, are left as holes.
Result<> write_segment(CoreFile& file, AddressSpace& space, const elf64_phdr& segment);
