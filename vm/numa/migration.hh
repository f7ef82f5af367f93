// Moving private pages from one NUMA node to another.
//
// A page leaves the page tables, is copied, and is replaced, all under its range's lock. So a
// thread that touches it meanwhile takes a fault, waits for that lock, and finds the copy.
#pragma once

#include "vm/space/address_space.hh"

struct Migration {
  NodeSet from;     // pages elsewhere stay where they are
  MemoryPolicy to;  // where each of the others goes
  // Whether to move a page that a fork has shared. The other processes keep the original.
  bool even_if_shared;

  // The pages that had to stay.
  u64 shared = 0, without_room = 0;

  // The range is in bounds. It has safe points, so the caller has a reference to the space. Fails
  // with ENOMEM or EINTR.
  Result<> run(AddressSpace& space, Range range);
};
