// Which NUMA nodes a program's memory is to come from, as mbind and set_mempolicy say.
//
// A policy is less than a word, so a page's state can hold it. It needs no table and no count of
// references, and a thread or a range that has none holds zero.
#pragma once

#include "kernel/lib/base.hh"

struct Page;
enum class Use : u8;

// Bit n stands for node n.
using NodeSet = u64;
constexpr NodeSet only_node(unsigned node) { return NodeSet{1} << node; }

class MemoryPolicy {
 public:
  static constexpr unsigned kMostNodes = 48, kBits = kMostNodes + 8;
  // The nodes that a policy can use: those among the first kMostNodes that have memory.
  static NodeSet usable_nodes();

  constexpr MemoryPolicy() = default;
  // These are one of Linux's MPOL_ modes, and its MPOL_F_ flags. The policy must have a node to
  // use, unless it is local.
  constexpr MemoryPolicy(int mode, int flags, NodeSet nodes)
      : bits_(nodes | u64(mode | flags >> kFlagShift) << kMostNodes) {}
  static constexpr MemoryPolicy from_bits(u64 bits) { return std::bit_cast<MemoryPolicy>(bits); }
  constexpr u64 bits() const { return bits_; }

  explicit constexpr operator bool() const { return bits_ != 0; }
  bool operator==(const MemoryPolicy&) const = default;

  int mode() const { return static_cast<int>(bits_ >> kMostNodes) & kModeMask; }
  int flags() const { return (static_cast<int>(bits_ >> kMostNodes) & ~kModeMask) << kFlagShift; }
  NodeSet named_nodes() const { return bits_ % only_node(kMostNodes); }
  // What those come to on this machine. For a local policy, or none, it is this core's node.
  NodeSet nodes() const;
  // The node that it would like for the page at this index.
  unsigned first_choice(u64 index) const;

  // These are as in page.hh. A chunk or a large page comes from the first choice, or not at all.
  Page* allocate_page(u64 index, Use use) const;
  Page* allocate_chunk(u64 index) const;
  Page* allocate_large_page() const;

 private:
  static constexpr int kModeMask = 7, kFlagShift = 10;

  u64 bits_ = 0;
};

// How many pages interleaving has placed on a node, as its first choice. It reads a line of every
// core's.
u64 count_interleaved(unsigned node);
