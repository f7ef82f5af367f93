// Each NUMA node's free memory, in a buddy system (Knowlton, 1965).
#pragma once

#include "kernel/arch/firmware/topology.hh"
#include "kernel/mem/page.hh"
#include "kernel/mem/policy.hh"

namespace pool {

// Makes the pages in a range free for the first time. It may take a while to touch their Pages.
void add(PhysicalRange range);

// Each of these tries the node's neighbours when the node itself has nothing left, but only
// `among` those given.
Page* take_block(unsigned home, unsigned order, NodeSet among = ~NodeSet{0});
// Returns how many it got.
size_t take_pages(unsigned home, std::span<Page*> pages, NodeSet among = ~NodeSet{0});
void give_block(Page* first);
void give_blocks(std::span<Page* const> blocks, unsigned order);

u64 total_pages();
u64 free_pages();
struct NodePages {
  u64 total, free;
};
NodePages pages_of(unsigned node);
NodeSet nodes_with_memory();
// All the nodes, beginning with this one.
std::span<const u8> nearest_to(unsigned node);

// The pages that have left a node's pool.
struct Outflow {
  u64 hits, misses;   // for which it was the first choice, or was not
  u64 local, remote;  // for its own cores, or for others
  u64 foreign;        // those that left other pools, though this was the first choice
};
Outflow outflow_of(unsigned node);

// Whether over a quarter of the node's memory is here. It reads a line that seldom changes.
bool has_plenty(unsigned node);

// How many free pages are kept from each use.
u64 reserve_against(Use use);
// The least important use that the reserves now allow.
struct alignas(kCacheLine) Allowance {
  std::atomic<Use> up_to;
};
extern Allowance allowance;

// For boot. `touched` has a zero for each kBlockBytes of physical addresses.
inline constexpr u64 kBlockBytes = kPageSize << kMaxOrder;
void start(bool* touched);
// Gives pages that will never be free a clean Page each.
void clear_descriptors(PhysicalRange range);

}  // namespace pool
