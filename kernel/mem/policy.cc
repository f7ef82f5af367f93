#include "kernel/mem/policy.hh"

#include <linux/mempolicy.h>

#include "kernel/mem/node_stock.hh"
#include "kernel/mem/pool.hh"
#include "kernel/mem/refusal.hh"

namespace {

PER_CORE PerCore<std::array<u64, MemoryPolicy::kMostNodes>> interleaved;

unsigned own_node() { return processor_of(this_core()).node; }

// It counts from the lowest, and goes round.
unsigned nth_node(NodeSet nodes, u64 place) {
  for (place %= std::popcount(nodes); place > 0; place--) nodes &= nodes - 1;
  return std::countr_zero(nodes);
}

// The nearest to `wanted` among the nodes.
Page* allocate_near(unsigned wanted, NodeSet nodes, Use use) {
  for (unsigned node : pool::nearest_to(wanted)) {
    Page* page = nodes & only_node(node) ? allocate_page_on(node, wanted, use) : nullptr;
    if (page) return page;
  }
  return nullptr;
}

}  // namespace

NodeSet MemoryPolicy::usable_nodes() { return pool::nodes_with_memory() % only_node(kMostNodes); }

NodeSet MemoryPolicy::nodes() const {
  if (!named_nodes()) return only_node(own_node());
  if (!(flags() & MPOL_F_RELATIVE_NODES)) return named_nodes() & usable_nodes();
  NodeSet meant = 0;
  for (unsigned place : SetBits(named_nodes())) meant |= only_node(nth_node(usable_nodes(), place));
  return meant;
}

unsigned MemoryPolicy::first_choice(u64 index) const {
  NodeSet among = nodes();
  if (mode() == MPOL_INTERLEAVE) return nth_node(among, index);
  if (mode() == MPOL_PREFERRED) return std::countr_zero(among);
  auto is_among = [among](unsigned node) { return among & only_node(node); };
  return *std::ranges::find_if(pool::nearest_to(own_node()), is_among);
}

[[gnu::noinline]] Page* MemoryPolicy::allocate_page(u64 index, Use use) const {
  if (!may_allocate(use)) return nullptr;
  unsigned wanted = first_choice(index);
  if (Page* page = allocate_page_on(wanted, wanted, use)) {
    if (mode() == MPOL_INTERLEAVE) (*interleaved)[wanted]++;
    return page;
  }
  Page* page = mode() == MPOL_BIND || mode() == MPOL_PREFERRED_MANY
                   ? allocate_near(own_node(), nodes(), use)
                   : nullptr;
  if (!page && mode() != MPOL_BIND) page = allocate_near(wanted, ~NodeSet{0}, use);
  if (!page) note_refusal();
  return page;
}

[[gnu::noinline]] Page* MemoryPolicy::allocate_chunk(u64 index) const {
  unsigned node = first_choice(index / kChunkPages);
  Page* chunk = allocate_block_on(node, kChunkOrder);
  if (chunk && mode() == MPOL_INTERLEAVE) (*interleaved)[node] += kChunkPages;
  return chunk;
}

// Interleaving is to spread the traffic, which chunks do more evenly.
[[gnu::noinline]] Page* MemoryPolicy::allocate_large_page() const {
  if (mode() == MPOL_INTERLEAVE && !std::has_single_bit(nodes())) return nullptr;
  return allocate_block_on(first_choice(0), kLargeOrder);
}

u64 count_interleaved(unsigned node) {
  u64 count = 0;
  for (unsigned core = 0; core < core_count() && node < MemoryPolicy::kMostNodes; core++)
    count += interleaved.on(core)[node];
  return count;
}
