// Physical pages. Each core allocates from a cache of its own, and goes to its NUMA node's pool
// only for a batch. What overflows the cache is its surplus (surplus.hh). Nothing here sleeps, and
// anything here may return null.
#pragma once

#include "kernel/arch/cpu/layout.hh"
#include "kernel/lib/hook.hh"
#include "kernel/lib/list.hh"
#include "kernel/sync/spinlock.hh"

// What the kernel knows about a page. It has a cache line to itself.
struct alignas(kCacheLine) Page {
  ListLink<Page> link;  // for whoever owns the page

  u16 node;
  u8 order;      // of the block that starts here, if it is free or is a large allocation
  bool in_pool;  // a free block starts here

  // A private page: how many other address spaces share it, copy-on-write.
  std::atomic<u32> sharers;
  std::atomic<u32> chunk_sharers;  // the same for a whole chunk that starts here
  // A file's page: whether a page table may point to it. A free page's is kNever. Any other value
  // is one more than the core that made every mapping through which it has been used.
  enum class Mapped : u16 { kNever, kByManyCores = 0xfffe, kRevoked };
  std::atomic<Mapped> mapped;
  SpinLock write_lock;  // keeps two calls to write() from mixing their bytes

  // A slab.
  u16 slab_kind;  // zero for any other page
  u16 slab_core;
  u16 slab_used;
  union {
    void* slab_free;
    u64 dirty_index;  // or where a dirty page lies in its file
  };

  // A page table: which of its cache lines have been written.
  u64 used_lines;
  u8 table_level;
  bool has_shared_writes;

  static Page* at_frame(u64 frame) { return reinterpret_cast<Page*>(PAGE_ARRAY_BASE) + frame; }
  static Page* containing(const void* data) {
    return at_frame(physical_address(data) >> kPageShift);
  }
  u64 frame() const { return this - at_frame(0); }
  u64 physical() const {
    return (reinterpret_cast<u64>(this) - PAGE_ARRAY_BASE) * (kPageSize / kCacheLine);
  }
  template <class T = u8>
  T* data() const {
    return at_physical<T>(physical());
  }
};
static_assert(sizeof(Page) == kCacheLine);

using PageList = List<Page, &Page::link>;

// Who a page is for. As memory runs out, the last of these is refused first. So a full file system
// leaves room to start programs, a flood of pipes or processes leaves room for those that run, and
// whatever other users do leaves room for root.
enum class Use : u8 {
  kKernel,
  kRoot,     // in place of kProgram and kObject, for root
  kUrgent,   // a program's, when it cannot wait for memory; root's count as the kernel's
  kProgram,  // its own memory, for which it can be killed
  kObject,   // the kernel's objects and buffers
  kFile,
};
// When memory is short, these say whether the running thread may use root's reserve.
inline HookList<bool()> root_reserve_hooks;

// Whether there is memory to spare for this use. It reads a line that seldom changes.
bool may_allocate(Use use);

// A new page has no sharers and is not `mapped`.
Page* allocate_page(Use use);
Page* allocate_zeroed_page(Use use);
void free_page(Page* page);
// For a page that holds only zeros again, which saves the next user from clearing it.
void free_zeroed_page(Page* page);
// Frees the pages after a grace period, for the sake of lock-free readers. Empties the list.
void retire_pages(PageList& pages);

// A chunk is an aligned run of pages, which may also be freed one by one. It is a luxury, refused
// when memory is short or in pieces.
inline constexpr unsigned kChunkOrder = 6;
inline constexpr size_t kChunkPages = size_t{1} << kChunkOrder;
Page* allocate_chunk();
void free_chunk(Page* first);
// A large page is an aligned run of chunks that one entry of a page table can map. It is freed as
// chunks.
inline constexpr unsigned kLargeOrder = 9;
inline constexpr size_t kLargePages = size_t{1} << kLargeOrder;
Page* allocate_large_page();

// 2^order contiguous pages, which may be refused however much is free. Only devices need them.
inline constexpr unsigned kMaxOrder = 10;
Page* allocate_block(unsigned order);
void free_block(Page* first);

extern "C" void clear_page(void* page);
extern "C" void copy_page(void* to, const void* from);

struct MemoryUsage {
  u64 total_pages;
  u64 free_pages;
  u64 free_for_files;
};
// It reads a line of every core's.
MemoryUsage memory_usage();
// Likewise. All that a core has cached counts as its own node's.
u64 free_pages_of(unsigned node);

// Whether memory is low enough to be worth reclaiming. It reads a line that seldom changes.
bool memory_is_short();
// Finds which of this core's retired pages are due, and sends other nodes' pages home before a call
// has to.
void ripen_retired_pages();
// Frees a few hundred of those, or of the surplus that is due. Returns whether it left any.
bool free_ripe_pages();
// Whether this core has to go on calling those two.
bool has_retired_pages();
// Gives this core's cached pages back to the pool, and makes all its surplus due.
void drain_page_cache();
