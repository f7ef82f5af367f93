// Reaching into an address space as a debugger does.
#pragma once

#include "vm/space/address_space.hh"

// As AddressSpace::read() or write(), but it passes over the pages' protection, except that of a
// shared mapping against writing. The caller has a reference to the space. It has no safe point.
Result<> copy_by_force(AddressSpace& space, Access access, u64 address, std::span<u8> bytes);
