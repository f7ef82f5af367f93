#include "kernel/mem/page.hh"

#include "kernel/arch/cpu/trap.hh"
#include "kernel/arch/firmware/topology.hh"
#include "kernel/lib/string.hh"
#include "kernel/mem/node_stock.hh"
#include "kernel/mem/pool.hh"
#include "kernel/mem/refusal.hh"
#include "kernel/mem/surplus.hh"
#include "kernel/sync/epoch.hh"

namespace {

constexpr size_t kBatch = 64, kLargestBatch = size_t{1} << kMaxOrder;
constexpr unsigned kTicksInSurplusPeriod = 64;

template <size_t kCapacity>
class PageStack {
 public:
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool full() const { return size_ == kCapacity; }
  void push(Page* page) { pages_[size_++] = page; }
  Page* pop() { return pages_[--size_]; }
  Page* pop_oldest() {
    Page* oldest = pages_[0];
    move_bytes(pages_.data(), &pages_[1], --size_ * sizeof(uintptr_t));
    return oldest;
  }
  Page* below_top(size_t depth) const { return pages_[size_ - 1 - depth]; }
  void discard(size_t count) { size_ -= count; }

  void refill(size_t count, Surplus& surplus) {
    while (size_ < count && surplus.size() > 0) push(surplus.take());
    if (empty()) size_ = pool::take_pages(processor_of(this_core()).node, {pages_.data(), count});
  }
  void shrink_to(size_t size) {
    if (size_ > size) pool::give_blocks({&pages_[size], std::exchange(size_, size) - size}, 0);
  }

 private:
  size_t size_;
  std::array<Page*, kCapacity> pages_;
};

// Big enough for what a busy core frees in an epoch, so that it seldom visits the pool.
constexpr size_t kLargestCache = 4096;

struct alignas(kCacheLine) Cache {
  size_t limit;
  size_t refilled;  // since the cache last overflowed or was drained
  u16 node;
  PageStack<kLargestCache> used;
  PageStack<kBatch> zeroed;
  PageStack<kBatch> foreign;  // on their way back to other nodes
  PageStack<kLargestCache / kChunkPages> chunks;
  PageStack<kLargestCache / kLargePages> large;

  Surplus more_pages, more_chunks, more_large;
  unsigned ticks_in_period;
  std::array<Surplus*, 3> surpluses() { return {&more_pages, &more_chunks, &more_large}; }
  u64 surplus_pages() const {
    return more_pages.size() + more_chunks.size() * kChunkPages + more_large.size() * kLargePages;
  }
  u64 pages() const {
    return used.size() + zeroed.size() + foreign.size() + chunks.size() * kChunkPages +
           large.size() * kLargePages + surplus_pages();
  }

  PageList retired, waiting, ripe;
  u64 waiting_until;
};
PER_CORE PerCore<Cache> cache;

PER_CORE PerCore<bool> refused;

[[gnu::cold]] Page* refuse() {
  note_refusal();
  return nullptr;
}

bool allowed(Use use) { return use <= pool::allowance.up_to.load(relaxed); }

// All the caches together hold at most a thirty-second of memory, and as much again in chunks and
// in large pages.
void size_cache(Cache& own) {
  own.node = processor_of(this_core()).node;
  own.limit = std::clamp<u64>(pool::total_pages() / 32 / core_count(), 8, kLargestCache);
}

// A core that keeps coming back takes as much again as it has had, so that it comes ever less
// often.
size_t next_refill(Cache& own) {
  if (!allowed(Use::kProgram)) return 1;
  bool may_grow = own.more_pages.size() == 0 && pool::has_plenty(own.node);
  size_t wanted =
      may_grow ? std::clamp(std::bit_floor(own.refilled), kBatch, kLargestBatch) : kBatch;
  own.refilled += wanted;
  return std::min(wanted, own.limit / 2);
}

[[gnu::noinline]] Page* refill_and_allocate() {
  Cache& own = *cache;
  size_cache(own);
  own.used.refill(next_refill(own), own.more_pages);
  if (!own.used.empty()) return own.used.pop();
  return own.zeroed.empty() ? refuse() : own.zeroed.pop();
}

[[gnu::noinline]] void free_slowly(Page* page) {
  Cache& own = *cache;
  size_cache(own);
  if (page->node != own.node) {
    own.foreign.push(page);
    if (own.foreign.full()) own.foreign.shrink_to(0);
    return;
  }
  if (own.used.size() >= own.limit) {
    own.refilled = 0;
    size_t kept = own.limit - std::min(kBatch, own.limit / 2);
    while (own.used.size() > kept && pool::has_plenty(own.node)) {
      own.used.below_top(0)->order = 0;
      own.more_pages.keep(own.used.pop());
    }
    own.used.shrink_to(kept);
  }
  own.used.push(page);
}

void age_surplus(Cache& own) {
  bool is_new_period = ++own.ticks_in_period % kTicksInSurplusPeriod == 0;
  for (Surplus* surplus : own.surpluses()) {
    if (is_new_period) surplus->end_period();
    if (!pool::has_plenty(own.node)) surplus->make_all_due();
  }
}

bool return_surplus(Cache& own) {
  bool is_more_due = false;
  for (Surplus* surplus : own.surpluses()) is_more_due |= surplus->return_batch();
  return is_more_due;
}

void forget_use(Page* page) {
  ASSERT(!page->in_pool && !page->slab_kind);
  page->sharers.store(0, relaxed);
  page->mapped.store(Page::Mapped::kNever, relaxed);
}

[[gnu::noinline]] bool may_allocate_in_shortage(Use use) {
  if (use != Use::kFile && root_reserve_hooks.any())
    use = use == Use::kUrgent ? Use::kKernel : Use::kRoot;
  if (!allowed(use)) drain_page_cache();
  if (allowed(use)) return true;
  refuse();
  return false;
}

bool refused_on_purpose() { return kSanitized && checker::allocation_fails(); }

Page* hand_out(Page* first, size_t count, bool stale = true) {
  if (kSanitized && first) checker::pages_allocated(first->data(), count, stale);
  return first;
}

Page* take_back(Page* first, size_t count) {
  if (kSanitized) checker::pages_freed(first->data(), count);
  return first;
}

// A large page's chunks usually come back one after another, in order.
void rejoin_chunks(Cache& own) {
  constexpr size_t kCount = kLargePages / kChunkPages;
  Page* last = own.chunks.below_top(0);
  if ((last->frame() + kChunkPages) % kLargePages || own.chunks.size() < kCount) return;
  for (size_t depth = 1; depth < kCount; depth++) {
    if (own.chunks.below_top(depth) != last - depth * kChunkPages) return;
  }
  Page* first = own.chunks.below_top(kCount - 1);
  own.chunks.discard(kCount);
  first->order = kLargeOrder;
  own.large.size() < own.limit / kLargePages ? own.large.push(first) : own.more_large.keep(first);
}

void cache_page(Page* page) {
  Cache& own = *cache;
  if (page->node != own.node || own.used.size() >= own.limit) return free_slowly(page);
  own.used.push(page);
}

}  // namespace

bool may_allocate(Use use) {
  if (allowed(use)) [[likely]]
    return true;
  return may_allocate_in_shortage(use);
}

void note_refusal() {
  refused.set(true);
  request_attention();
}

bool take_refusal() {
  bool was_refused = refused.get();
  if (was_refused) refused.set(false);
  return was_refused;
}

bool memory_is_short() { return !allowed(Use::kFile); }

Page* allocate_page(Use use) {
  if (!may_allocate(use) || refused_on_purpose()) return nullptr;
  Cache& own = *cache;
  return hand_out(own.used.empty() ? refill_and_allocate() : own.used.pop(), 1);
}

Page* allocate_zeroed_page(Use use) {
  Cache& own = *cache;
  if (!own.zeroed.empty() && allowed(use))
    return refused_on_purpose() ? nullptr : hand_out(own.zeroed.pop(), 1, false);
  Page* page = allocate_page(use);
  if (page) clear_page(page->data());
  return page;
}

void free_page(Page* page) {
  forget_use(take_back(page, 1));
  if (kSanitized) page = static_cast<Page*>(checker::quarantine(checker::Freed::kPages, page));
  if (!kSanitized || page) cache_page(page);
}

void free_zeroed_page(Page* page) {
  Cache& own = *cache;
  if (page->node != own.node || own.zeroed.full()) return free_page(page);
  forget_use(take_back(page, 1));
  own.zeroed.push(page);
}

void retire_pages(PageList& pages) { cache->retired.take_all_from(pages); }

void ripen_retired_pages() {
  Cache& own = *cache;
  if (own.surplus_pages() > 0) age_surplus(own);
  if (own.foreign.size() >= kBatch / 2) own.foreign.shrink_to(0);
  if (epoch::now() >= own.waiting_until) {
    own.ripe.take_all_from(own.waiting);
    own.waiting.take_all_from(own.retired);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (!own.waiting.empty()) own.waiting_until = epoch::now() + epoch::kGrace;
  }
}

bool free_ripe_pages() {
  PageList& ripe = cache->ripe;
  for (unsigned left = kSanitized ? 128 : 512; left > 0 && !ripe.empty(); left--)
    free_page(ripe.pop_front());
  return !ripe.empty() || (cache->surplus_pages() > 0 && return_surplus(*cache));
}

bool has_retired_pages() {
  return !cache->retired.empty() || !cache->waiting.empty() || !cache->ripe.empty() ||
         cache->surplus_pages() > 0;
}

Page* allocate_chunk() {
  if (memory_is_short() || refused_on_purpose()) return nullptr;
  Cache& own = *cache;
  if (!own.chunks.empty()) return hand_out(own.chunks.pop(), kChunkPages);
  size_cache(own);
  return hand_out(own.more_chunks.take() ?: pool::take_block(own.node, kChunkOrder), kChunkPages);
}

void free_chunk(Page* first) {
  take_back(first, kChunkPages);
  Cache& own = *cache;
  first->order = kChunkOrder;
  if (first->node != own.node) return pool::give_block(first);
  // The oldest makes way, since the latest may be about to form a large page.
  size_t room = pool::has_plenty(own.node) ? std::max(own.limit, kLargePages) : own.limit;
  if (own.chunks.size() >= room / kChunkPages) {
    if (own.chunks.empty()) return own.more_chunks.keep(first);
    own.more_chunks.keep(own.chunks.pop_oldest());
  }
  own.chunks.push(first);
  rejoin_chunks(own);
}

Page* allocate_large_page() {
  if (memory_is_short() || refused_on_purpose()) return nullptr;
  Cache& own = *cache;
  if (!own.large.empty()) return hand_out(own.large.pop(), kLargePages);
  size_cache(own);
  return hand_out(own.more_large.take() ?: pool::take_block(own.node, kLargeOrder), kLargePages);
}

Page* allocate_block(unsigned order) {
  if (!may_allocate(Use::kObject) || refused_on_purpose()) return nullptr;
  return hand_out(pool::take_block(processor_of(this_core()).node, order), size_t{1} << order);
}

void free_block(Page* first) { pool::give_block(take_back(first, size_t{1} << first->order)); }

[[gnu::noinline]] void drain_page_cache() {
  while (void* page = kSanitized ? checker::leave_quarantine(checker::Freed::kPages) : nullptr)
    cache_page(static_cast<Page*>(page));
  Cache& own = *cache;
  own.refilled = 0;
  own.used.shrink_to(0);
  own.zeroed.shrink_to(0);
  own.foreign.shrink_to(0);
  while (!own.chunks.empty()) pool::give_block(own.chunks.pop());
  while (!own.large.empty()) pool::give_block(own.large.pop());
  for (Surplus* surplus : own.surpluses()) surplus->make_all_due();
  return_surplus(own);
  drain_node_stock();
}

u64 free_pages_of(unsigned node) {
  u64 free = pool::pages_of(node).free + pages_in_stock(node);
  for (unsigned core = 0; core < core_count(); core++)
    free += processor_of(core).node == node ? cache.on(core).pages() : 0;
  return free;
}

MemoryUsage memory_usage() {
  u64 free = pool::free_pages();
  for (unsigned core = 0; core < core_count(); core++) free += cache.on(core).pages();
  for (unsigned node = 0; node < node_count(); node++) free += pages_in_stock(node);
  return {pool::total_pages(), free, free - std::min(free, pool::reserve_against(Use::kFile))};
}
