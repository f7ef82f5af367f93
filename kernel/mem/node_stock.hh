// Pages of one node and no other, for memory policies.
//
// A core's cache holds its own node's pages. Beside it the core keeps a small stock of each other
// node that it has asked for, so that it visits that node's pool only for a batch.
#pragma once

#include "kernel/mem/page.hh"

// Null if the node has none left. `wanted` is the caller's first choice, for the statistics. The
// caller has asked may_allocate().
Page* allocate_page_on(unsigned node, unsigned wanted, Use use);
// A chunk or a large page.
Page* allocate_block_on(unsigned node, unsigned order);

// Gives this core's stock back to the pools.
void drain_node_stock();
// It reads a line of every core's.
u64 pages_in_stock(unsigned node);
