// Giving a program the vDSO.
#pragma once

#include "vm/address_space.hh"

// Maps its two pages to end at `end`, a page number. Returns the address for AT_SYSINFO_EHDR.
Result<u64> map_vdso(AddressSpace& space, u64 end);
