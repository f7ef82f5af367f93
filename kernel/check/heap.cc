// The address sanitizer's view of the allocators, and the count of live objects of each type.
//
// A retired object stays readable until it is reclaimed, as its borrowers need. From then on it is
// poisoned, and waits in quarantine.
#include "kernel/arch/cpu/core.hh"
#include "kernel/check/checkers.hh"
#include "kernel/mem/page.hh"

namespace checker {
namespace {

struct Kind {
  std::string_view type = "bytes";
  std::atomic<long> live;
};
// Kind zero stands for the pages that are not slabs.
constinit std::array<Kind, 256> kinds = {Kind{"page"}};
std::atomic<long>& loose_pages() { return kinds[0].live; }

struct Quarantine {
  std::array<void*, 512> waiting;
  size_t oldest, count;
};
PER_CORE PerCore<std::array<Quarantine, 2>> quarantines;

void fill_with_stale_words(void* memory, size_t size) {
  size_t words = size / sizeof kStaleWord;
  asm volatile("rep stosq" : "+D"(memory), "+c"(words) : "a"(kStaleWord) : "memory");
}

[[noreturn]] void report(const char* mistake, const void* memory) {
  std::string_view type = kinds[Page::containing(memory)->slab_kind].type;
  panic("%s: %.*s at %p", mistake, static_cast<int>(type.size()), type.data(), memory);
}

}  // namespace

static void on_check_access(const void* memory, size_t size, const char* verb) {
  Untimed untimed;
  const u8* bad = first_poisoned(memory, size);
  if (!bad) return;
  bool freed = shadow_of(bad) == kFreePage || shadow_of(bad) == kFreeObject;
  std::array<char, 32> text{};
  size_t length = std::string_view(verb).copy(text.data(), text.size());
  std::string_view(freed ? " after free" : " out of bounds").copy(&text[length], 16);
  report(text.data(), bad);
}

static void on_pages_allocated(void* first, size_t count, bool stale) {
  Untimed untimed;
  allow(first, count * kPageSize);
  loose_pages() += static_cast<long>(count);
  if (stale) fill_with_stale_words(first, count * kPageSize);
}

static void on_pages_freed(void* first, size_t count) {
  Untimed untimed;
  if (shadow_of(first) == kFreePage) report("freed twice", first);
  bool was_slab = shadow_of(first) != 0;
  if (!was_slab) loose_pages() -= static_cast<long>(count);
  poison(first, count * kPageSize, kFreePage);
}

static void on_kind_registered(unsigned kind, std::string_view type) { kinds[kind].type = type; }

static void on_slab_made(void* page) {
  Untimed untimed;
  poison(page, kPageSize, kRedZonePoison);
  loose_pages()--;
}

static void on_object_allocated(void* object, size_t size, unsigned kind) {
  Untimed untimed;
  poison(object, std::min(round_up(size + kRedZone, kCacheLine), kPageSize), kRedZonePoison);
  allow(object, size);
  fill_with_stale_words(object, size);
  kinds[kind].live++;
}

static void on_object_freed(void* object, size_t slot_size, unsigned kind) {
  Untimed untimed;
  if (shadow_of(object) == kFreeObject) report("freed twice", object);
  poison(object, slot_size, kFreeObject);
  kinds[kind].live--;
  perhaps_delay();
}

static void* on_leave_quarantine(Freed what) {
  Quarantine& own = (*quarantines)[std::to_underlying(what)];
  if (own.count == 0) return nullptr;
  own.count--;
  return own.waiting[own.oldest++ % own.waiting.size()];
}

static void* on_quarantine(Freed what, void* memory) {
  constexpr size_t kMostPages = 32;
  Quarantine& own = (*quarantines)[std::to_underlying(what)];
  bool full = own.count == (what == Freed::kPages ? kMostPages : own.waiting.size());
  void* oldest = full ? leave_quarantine(what) : nullptr;
  own.waiting[(own.oldest + own.count++) % own.waiting.size()] = memory;
  return oldest;
}

Result<abel_census> census(unsigned kind) {
  if (kind >= kinds.size()) return Error(ENOENT);
  abel_census row = {.live = kinds[kind].live};
  kinds[kind].type.copy(row.type, sizeof row.type - 1);
  return row;
}

void watch_heap() {
  check_access = on_check_access;
  pages_allocated = on_pages_allocated;
  pages_freed = on_pages_freed;
  kind_registered = on_kind_registered;
  slab_made = on_slab_made;
  object_allocated = on_object_allocated;
  object_freed = on_object_freed;
  quarantine = on_quarantine;
  leave_quarantine = on_leave_quarantine;
}

}  // namespace checker
