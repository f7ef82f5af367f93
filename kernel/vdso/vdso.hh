// Giving a program the vDSO.
#pragma once

#include "vm/address_space.hh"

// The clock's page and then the library's, in place of the top of the stack.
inline constexpr Range kVdsoPages = {kStackPages.end - 2, kStackPages.end};
inline constexpr u64 kVdsoAddress = (kVdsoPages.end - 1) << kPageShift;

Result<> map_vdso(AddressSpace& space);
