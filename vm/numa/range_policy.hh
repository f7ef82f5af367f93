// The memory policies of ranges, which mbind sets.
#pragma once

#include "vm/space/address_space.hh"

// It has safe points.
u64 count_mapped_pages(AddressSpace& space, Range range);

// It skips holes, and moves no page. A shared mapping's file gets the policy too. The space is the
// caller's own. It has safe points.
Result<> set_range_policy(AddressSpace& space, Range range, MemoryPolicy policy);

// That of the mapping's first page.
MemoryPolicy policy_of(const Mapping& mapping);
