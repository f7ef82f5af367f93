#include "kernel/mem/pool.hh"

#include "kernel/arch/cpu/counters.hh"
#include "kernel/lib/string.hh"

namespace pool {

Allowance allowance;

namespace {

constexpr u64 kBlockPages = u64{1} << kMaxOrder;

// Whether each largest block's Pages have been cleared. That waits until the block is needed, so
// that booting takes no longer on a machine with more memory.
bool* touched_blocks;

void touch(u64 frame) {
  if (std::exchange(touched_blocks[frame >> kMaxOrder], true)) return;
  zero_bytes(Page::at_frame(round_down(frame, kBlockPages)), kBlockPages * sizeof(Page));
}

class Buddies {
 public:
  void add(u64 frame, u64 end, unsigned node) {
    u64 whole = round_up(frame, kBlockPages), whole_end = round_down(end, kBlockPages);
    if (whole < whole_end && untouched_count_ < untouched_.size()) {
      untouched_[untouched_count_++] = {whole, whole_end};
      add_now(frame, whole, node);
      add_now(whole_end, end, node);
    } else {
      add_now(frame, end, node);
    }
  }

  Page* take(unsigned order, unsigned node) {
    unsigned found = order;
    while (found <= kMaxOrder && free_[found].empty()) found++;
    if (found > kMaxOrder) return grow(node) ? take(order, node) : nullptr;

    Page* block = free_[found].pop_front();
    block->in_pool = false;
    while (found-- > order) file(block + (u64{1} << found), found);
    block->order = order;
    return block;
  }

  // The smallest block that there is, cut down to at most this order. So large ones last longest.
  Page* take_smallest(unsigned most, unsigned node) {
    unsigned order = 0;
    while (order < most && free_[order].empty()) order++;
    return take(order, node);
  }

  void give(Page* block, unsigned order) {
    for (; order < kMaxOrder; order++) {
      Page* buddy = Page::at_frame(block->frame() ^ u64{1} << order);
      if (buddy->node != block->node || !buddy->in_pool || buddy->order != order) break;
      free_[order].remove(buddy);
      buddy->in_pool = false;
      block = std::min(block, buddy);
    }
    file(block, order);
  }

 private:
  void file(Page* block, unsigned order) {
    block->order = order;
    block->in_pool = true;
    free_[order].push_front(block);
  }

  void add_now(u64 frame, u64 end, unsigned node) {
    while (frame < end) {
      unsigned order = std::min<unsigned>(std::countr_zero(frame | kBlockPages),
                                          std::bit_width(end - frame) - 1);
      touch(frame);
      std::span block(Page::at_frame(frame), u64{1} << order);
      if (node != 0) {
        for (Page& page : block) page.node = node;
      }
      give(block.data(), order);
      frame += block.size();
    }
  }

  bool grow(unsigned node) {
    if (untouched_count_ == 0) return false;
    Frames& frames = untouched_[untouched_count_ - 1];
    frames.end -= kBlockPages;
    if (frames.end == frames.first) untouched_count_--;
    add_now(frames.end, frames.end + kBlockPages, node);
    return true;
  }

  struct Frames {
    u64 first, end;
  };
  std::array<PageList, kMaxOrder + 1> free_;
  std::array<Frames, 32> untouched_;
  unsigned untouched_count_;
};

struct alignas(kCacheLine) Node {
  std::atomic<u64> free;  // written under the lock
  Guarded<Buddies> buddies;
  u64 total;
  Outflow outflow;  // under the lock, but for `foreign`
  alignas(kCacheLine) std::atomic<bool> has_plenty;
  std::array<u8, kMaxNodes> by_distance;

  void count(i64 pages) {
    u64 now = free.load(relaxed) + pages;
    free.store(now, relaxed);
    if (bool plenty = now > total / 4; plenty != has_plenty.load(relaxed))
      has_plenty.store(plenty, relaxed);
    count_event(Event::kPoolVisit);
  }
};
std::array<Node, kMaxNodes> nodes;
u64 total;
NodeSet with_memory;

// A node that could cover the reserves alone need not look at the others.
void review_allowance(const Node& changed) {
  u64 free = changed.free.load(relaxed);
  if (free <= reserve_against(Use::kFile)) free = free_pages();
  Use use = Use::kFile;
  while (use != Use::kKernel && free <= reserve_against(use))
    use = Use(std::to_underlying(use) - 1);
  if (allowance.up_to.load(relaxed) != use) allowance.up_to.store(use, relaxed);
}

void count_taken(unsigned number, unsigned home, u64 pages) {
  Node& node = nodes[number];
  node.count(-static_cast<i64>(pages));
  review_allowance(node);
  (number == home ? node.outflow.hits : node.outflow.misses) += pages;
  (number == processor_of(this_core()).node ? node.outflow.local : node.outflow.remote) += pages;
  if (number != home) std::atomic_ref(nodes[home].outflow.foreign).fetch_add(pages, relaxed);
}

}  // namespace

void start(bool* touched) {
  touched_blocks = touched;
  for (unsigned node = 0; node < node_count(); node++) {
    std::span order(nodes[node].by_distance.data(), node_count());
    for (unsigned step = 0; step < order.size(); step++) order[step] = step;
    std::ranges::sort(order, {}, [node](unsigned other) {
      return std::pair(node_distance(node, other), (other - node) % kMaxNodes);
    });
  }
}

void clear_descriptors(PhysicalRange range) {
  for (u64 at = round_down(range.start, kBlockBytes); at < range.end; at += kBlockBytes)
    touch(at >> kPageShift);
}

void add(PhysicalRange range) {
  while (range.start < range.end) {
    auto [number, node_end] = node_at(range.start);
    u64 end = std::min(range.end, node_end);
    u64 first = pages_for(range.start), last = end >> kPageShift;
    range.start = end;
    if (first >= last) continue;

    Node& node = nodes[number];
    auto buddies = node.buddies.lock();
    buddies->add(first, last, number);
    node.total += last - first;
    node.count(static_cast<i64>(last - first));
    total += last - first;
    with_memory |= only_node(number);
    review_allowance(node);
  }
}

Page* take_block(unsigned home, unsigned order, NodeSet among) {
  for (unsigned number : nearest_to(home)) {
    if (!(among & only_node(number))) continue;
    auto buddies = nodes[number].buddies.lock();
    if (Page* block = buddies->take(order, number)) {
      count_taken(number, home, u64{1} << order);
      return block;
    }
  }
  return nullptr;
}

size_t take_pages(unsigned home, std::span<Page*> pages, NodeSet among) {
  for (unsigned number : nearest_to(home)) {
    if (!(among & only_node(number))) continue;
    auto buddies = nodes[number].buddies.lock();
    size_t taken = 0;
    while (taken < pages.size()) {
      Page* block = buddies->take_smallest(std::bit_width(pages.size() - taken) - 1, number);
      if (!block) break;
      for (size_t page = size_t{1} << block->order; page-- > 0;) pages[taken++] = block + page;
    }
    if (taken == 0) continue;
    count_taken(number, home, taken);
    return taken;
  }
  return 0;
}

void give_block(Page* first) { give_blocks({&first, 1}, first->order); }

void give_blocks(std::span<Page* const> blocks, unsigned order) {
  for (size_t next = 0; next < blocks.size();) {
    unsigned number = blocks[next]->node;
    Node& node = nodes[number];
    auto buddies = node.buddies.lock();
    size_t first = next;
    while (next < blocks.size() && blocks[next]->node == number)
      buddies->give(blocks[next++], order);
    node.count(static_cast<i64>((next - first) << order));
    review_allowance(node);
  }
}

bool has_plenty(unsigned node) { return nodes[node].has_plenty.load(relaxed); }

u64 total_pages() { return total; }

u64 free_pages() {
  u64 sum = 0;
  for (const Node& node : std::span(nodes.data(), node_count())) sum += node.free.load(relaxed);
  return sum;
}

NodePages pages_of(unsigned node) { return {nodes[node].total, nodes[node].free.load(relaxed)}; }

NodeSet nodes_with_memory() { return with_memory; }

std::span<const u8> nearest_to(unsigned node) {
  return {nodes[node].by_distance.data(), node_count()};
}

Outflow outflow_of(unsigned node) { return nodes[node].outflow; }

u64 reserve_against(Use use) {
  constexpr u64 kGibibyte = (u64{1} << 30) / kPageSize;
  constexpr std::array<u8, 6> kShares = {0, 1, 2, 3, 4, 6};  // by Use, and all under a tenth
  return kShares[std::to_underlying(use)] * std::min(total / 64, kGibibyte / 8);
}

}  // namespace pool
