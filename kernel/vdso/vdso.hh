// Giving a program the vDSO.
#pragma once

#include "vm/space/address_space.hh"

// The clock's page and then the library's, in place of the top of the stack.
inline constexpr u64 kVdsoPages = 2;

Result<> map_vdso(AddressSpace& space);
bool is_vdso(const PageSource* source);
