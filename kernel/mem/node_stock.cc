#include "kernel/mem/node_stock.hh"

#include "kernel/mem/pool.hh"

namespace {

constexpr size_t kLargestBatch = 64;

struct Stock {
  PageList pages;
  u64 size;
};
alignas(kCacheLine) PER_CORE PerCore<std::array<Stock, kMaxNodes>> stocks;

bool is_own(unsigned node) { return node == processor_of(this_core()).node; }

// All the cores together hold at most a sixty-fourth of the node.
[[gnu::noinline]] void refill(Stock& stock, unsigned node, unsigned wanted) {
  std::array<Page*, kLargestBatch> batch;
  u64 share = memory_is_short() ? 1 : pool::pages_of(node).total / 64 / core_count();
  std::span pages(batch.data(), std::clamp<u64>(share, 1, batch.size()));
  stock.size = pool::take_pages(wanted, pages, only_node(node));
  for (Page* page : pages.first(stock.size)) stock.pages.push_front(page);
}

Page* hand_out(Page* first, size_t count) {
  if (kSanitized && first) checker::pages_allocated(first->data(), count, true);
  return first;
}

}  // namespace

// The cache has other nodes' pages only once its own node has run out.
Page* allocate_page_on(unsigned node, unsigned wanted, Use use) {
  if (Page* page = is_own(node) ? allocate_page(use) : nullptr) {
    if (page->node == node) return page;
    free_page(page);
  }
  Stock& stock = (*stocks)[node];
  if (stock.size == 0) refill(stock, node, wanted);
  if (stock.size == 0) return nullptr;
  stock.size--;
  return hand_out(stock.pages.pop_front(), 1);
}

Page* allocate_block_on(unsigned node, unsigned order) {
  if (memory_is_short()) return nullptr;
  if (!is_own(node)) return hand_out(pool::take_block(node, order, only_node(node)), 1 << order);
  Page* block = order == kChunkOrder ? allocate_chunk() : allocate_large_page();
  if (!block || block->node == node) return block;
  block->order = order;
  free_block(block);
  return nullptr;
}

void drain_node_stock() {
  for (Stock& stock : std::span(stocks->data(), node_count())) {
    for (; Page* page = stock.pages.pop_front(); stock.size--) pool::give_blocks({&page, 1}, 0);
  }
}

u64 pages_in_stock(unsigned node) {
  u64 pages = 0;
  for (unsigned core = 0; core < core_count(); core++) pages += stocks.on(core)[node].size;
  return pages;
}
