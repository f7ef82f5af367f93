// The kernel's allocators, over the host's heap.
#include <cstring>
#include <vector>

#include "kernel/mem/page.hh"
#include "kernel/mem/slab.hh"
#include "tests/host/harness.hh"

namespace {

// Relaxed, so that allocating orders nothing that the code under test should order itself.
std::atomic<size_t> live;
std::atomic<unsigned> failure_odds;

std::vector<size_t>& object_sizes() {
  static std::vector<size_t> sizes;
  return sizes;
}

void* allocate(size_t size, size_t alignment) {
  if (unsigned odds = failure_odds.load(relaxed); odds && one_in(odds)) return nullptr;
  live.fetch_add(1, relaxed);
  return take_memory(size, alignment);
}

}  // namespace

size_t live_allocations() { return live.load(relaxed); }
void fail_allocations(unsigned odds) { failure_odds.store(odds, relaxed); }

SlabKind register_slab_kind(size_t object_size, void (*)(void*), std::string_view) {
  object_sizes().push_back(object_size);
  return object_sizes().size() - 1;
}

void* allocate_object(SlabKind kind) { return allocate(object_sizes()[kind], kCacheLine); }

void* allocate_bytes(size_t size) {
  return allocate(size, size > kPageSize / 2 ? kPageSize : kCacheLine);
}

void free_object(void* object, SlabKind) { free_object(object); }

void free_object(void* object) {
  if (!object) return;
  live.fetch_sub(1, relaxed);
  give_memory(object);
}

Page* allocate_page(Use) {
  void* data = allocate_bytes(kPageSize);
  return data ? Page::containing(data) : nullptr;
}

Page* allocate_zeroed_page(Use use) {
  Page* page = allocate_page(use);
  if (page) std::memset(page->data(), 0, kPageSize);
  return page;
}

void free_page(Page* page) { free_object(page->data()); }

void free_zeroed_page(Page* page) {
  static constexpr std::array<u8, kPageSize> kZeros{};
  CHECK(std::memcmp(page->data(), kZeros.data(), kPageSize) == 0);
  free_page(page);
}

bool memory_is_short() { return false; }
