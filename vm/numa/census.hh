// Which NUMA nodes hold an address space's pages. A file's page counts if a page table has it.
#pragma once

#include "kernel/arch/firmware/topology.hh"
#include "vm/space/address_space.hh"

// EFAULT if the page is not mapped, and ENOENT if it is not in memory.
Result<unsigned> node_of_page(AddressSpace& space, u64 page);

struct Census {
  u64 anonymous_among(NodeSet nodes) const { return sum(anonymous, nodes); }
  u64 file_among(NodeSet nodes) const { return sum(file, nodes); }

  using ByNode = std::array<u64, kMaxNodes>;
  ByNode anonymous{}, file{};
  u64 most_owners = 0;  // of an anonymous page

 private:
  static u64 sum(const ByNode& pages, NodeSet nodes);
};
// It has safe points, so the caller has a reference to the space.
Census take_census(AddressSpace& space, Range range);
