// Sets of NUMA nodes as programs pass them: a bitmap, and one more than its length in bits.
#pragma once

#include "kernel/arch/mmu/user.hh"
#include "kernel/mem/policy.hh"

struct NodeMask {
  static Result<NodeMask> load(UserIn<u64> bitmap, u64 length_plus_one);
  bool empty() const { return !(named | folded); }

  NodeSet named = 0;   // those that a policy could hold
  NodeSet folded = 0;  // the rest, each modulo the number of usable nodes
};

Result<> store_nodes(UserOut<u64> bitmap, u64 length_plus_one, NodeSet nodes);
