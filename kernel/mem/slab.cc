// A core allocates from a private list of free objects, which it refills with all the free objects
// of one slab. An object that another core frees waits with that core, and goes home in a
// batch at the next tick, so that freeing writes no line of the owner's.
#include "kernel/mem/slab.hh"

#include "kernel/arch/cpu/core.hh"
#include "kernel/mem/page.hh"
#include "kernel/mem/vmalloc.hh"
#include "kernel/mem/vmstat.hh"

namespace {

struct FreeObject {
  FreeObject* next;
};

struct Kind {
  u16 size;
  u16 object_size;  // without the padding
  void (*label)(void*);
};

// Kind zero is no kind. The next few serve allocate_bytes(), and the rest are types.
constexpr size_t kMaxKinds = 256;
constexpr SlabKind kSizeClasses = 7;
constinit std::array<Kind, kMaxKinds> kinds = [] {
  std::array<Kind, kMaxKinds> first{};
  for (SlabKind kind = 1; kind <= kSizeClasses; kind++)
    first[kind] = {u16(kCacheLine << (kind - 1)), 0, label_page<void>};
  return first;
}();
SlabKind kind_count = kSizeClasses + 1;

// A slab's `slab_used` counts the objects in `ready` too.
struct KindCache {
  FreeObject* ready;
  PageList partial;  // the slabs whose own free list is not empty
};
alignas(kCacheLine) PER_CORE PerCore<std::array<KindCache, kMaxKinds>> caches;

struct RemoteFrees {
  struct Batch {
    FreeObject* first;
    FreeObject* last;
  };
  std::array<Batch, kMaxCores> batches;
  CoreSet owners;
};
PER_CORE PerCore<RemoteFrees> remote_frees;
PER_CORE PerCore<FreeObject*> arrived;  // from other cores, and not yet back in their slabs

struct alignas(kCacheLine) ReturnedObjects {
  std::atomic<FreeObject*> first;
};
PER_CORE PerCore<ReturnedObjects> returned;

// A few times as many fit in a core's second-level cache.
constexpr unsigned kSlabsBetweenHooks = 32;
PER_CORE PerCore<unsigned> slabs_made;

Page* new_slab(SlabKind kind) {
  if (++*slabs_made % kSlabsBetweenHooks == 0) slab_growth_hooks.call();
  Page* slab = allocate_page(Use::kObject);
  if (!slab) return nullptr;
  vmstat.slab_pages.add(1);
  slab->slab_kind = kind;
  slab->slab_core = this_core();
  kinds[kind].label(slab->data());

  if (kSanitized) checker::slab_made(slab->data());

  size_t size = kinds[kind].size;
  FreeObject* chain = nullptr;
  for (size_t end = kPageSize / size * size; end > 0; end -= size) {
    chain = new (slab->data() + end - size) FreeObject{chain};
  }
  slab->slab_free = chain;
  return slab;
}

[[gnu::noinline]] void* refill_and_allocate(SlabKind kind) {
  KindCache& cache = (*caches)[kind];
  Page* slab = cache.partial.pop_front();
  if (!slab) slab = new_slab(kind);
  if (!slab) return nullptr;
  slab->slab_used = kPageSize / kinds[kind].size;
  FreeObject* object = static_cast<FreeObject*>(std::exchange(slab->slab_free, nullptr));
  cache.ready = object->next;
  return object;
}

[[gnu::noinline]] void free_slab(Page* slab) {
  vmstat.slab_pages.add(-1);
  slab->slab_kind = 0;
  label_page<void>(slab->data());
  free_page(slab);
}

void return_to_slab(Page* slab, void* object) {
  PageList& partial = (*caches)[slab->slab_kind].partial;
  FreeObject* others = static_cast<FreeObject*>(slab->slab_free);
  slab->slab_free = new (object) FreeObject{others};
  if (!others) partial.push_front(slab);
  // The last slab stays, so that one object coming and going does not make a slab each time.
  if (--slab->slab_used == 0 && partial.front() != partial.back()) {
    partial.remove(slab);
    free_slab(slab);
  }
}

// Returns those that are left.
FreeObject* return_some(FreeObject* object, size_t most) {
  for (; object && most > 0; most--) {
    FreeObject* next = object->next;
    return_to_slab(Page::containing(object), object);
    object = next;
  }
  return object;
}

[[gnu::noinline]] void free_remotely(unsigned core, void* object) {
  RemoteFrees::Batch& batch = remote_frees->batches[core];
  batch.first = new (object) FreeObject{batch.first};
  if (batch.first->next) return;
  batch.last = batch.first;
  remote_frees->owners.add(core);
}

void* take_object(SlabKind kind, size_t size) {
  if (kSanitized && checker::allocation_fails()) return nullptr;
  KindCache& cache = (*caches)[kind];
  void* object = __builtin_expect(!cache.ready, 0) ? refill_and_allocate(kind)
                                                   : std::exchange(cache.ready, cache.ready->next);
  if (kSanitized && object) checker::object_allocated(object, size, kind);
  return object;
}

void give_object(Page* slab, void* object) {
  slab->slab_core == this_core() ? return_to_slab(slab, object)
                                 : free_remotely(slab->slab_core, object);
}

[[gnu::noinline]] void* allocate_large(size_t size) {
  if (size > kMaxAllocation) return nullptr;
  unsigned order = std::bit_width(pages_for(size) - 1);
  Page* block = order <= kMaxOrder ? allocate_block(order) : nullptr;
  if (!block) return vmalloc(pages_for(size));
  vmstat.slab_pages.add(1 << order);
  return block->data();
}

[[gnu::noinline]] void free_large(Page* block) {
  vmstat.slab_pages.add(-(1 << block->order));
  free_block(block);
}

constexpr size_t with_red_zone(size_t size) {
  return kSanitized ? std::min(size + checker::kRedZone, kPageSize) : size;
}

}  // namespace

SlabKind register_slab_kind(size_t object_size, void (*label)(void*), std::string_view type) {
  if (kind_count == kMaxKinds) panic("too many kinds of slab: raise kMaxKinds");
  kinds[kind_count] = {static_cast<u16>(round_up(with_red_zone(object_size), kCacheLine)),
                       static_cast<u16>(object_size), label};
  if (kSanitized) checker::kind_registered(kind_count, type);
  return kind_count++;
}

void* allocate_object(SlabKind kind) {
  ASSERT(kind != 0);
  return take_object(kind, kinds[kind].object_size);
}

void* allocate_bytes(size_t size) {
  if (size > kPageSize) return allocate_large(size);
  size_t last_byte = with_red_zone(std::max(size, size_t{1})) - 1;
  return take_object(std::bit_width(last_byte / kCacheLine) + 1, size);
}

[[gnu::noinline, gnu::flatten]] void free_object(void* object) {
  if (!is_in_direct_map(object)) [[unlikely]]
    return object ? vfree(object) : void();
  Page* page = Page::containing(object);
  if (!page->slab_kind) return free_large(page);
  if (kSanitized) {
    checker::object_freed(object, kinds[page->slab_kind].size, page->slab_kind);
    object = checker::quarantine(checker::Freed::kObjects, object);
    if (!object) return;
  }
  give_object(Page::containing(object), object);
}

// An object from the slab that this core allocates from is ready again at once.
void free_object(void* object, SlabKind kind) {
  FreeObject*& ready = (*caches)[kind].ready;
  u64 apart = reinterpret_cast<u64>(object) ^ reinterpret_cast<u64>(ready);
  if (kSanitized || apart - 1 >= kPageSize - 1) return free_object(object);
  ready = new (object) FreeObject{ready};
}

void send_freed_objects() {
  std::exchange(remote_frees->owners, {}).for_each([](unsigned core) {
    auto [first, last] = std::exchange(remote_frees->batches[core], {});
    std::atomic<FreeObject*>& theirs = returned.on(core).first;
    last->next = theirs.load(relaxed);
    while (!theirs.compare_exchange_weak(last->next, first, release, relaxed)) continue;
  });
}

bool take_in_freed_objects() {
  FreeObject* objects = arrived.get();
  // Acquire: pairs with send_freed_objects().
  if (!objects && returned->first.load(relaxed))
    objects = returned->first.exchange(nullptr, acquire);
  arrived.set(return_some(objects, kSanitized ? 256 : 1024));
  return arrived.get();
}

void drain_slabs() {
  while (void* object = kSanitized ? checker::leave_quarantine(checker::Freed::kObjects) : nullptr)
    give_object(Page::containing(object), object);
  if (kSanitized) send_freed_objects();
  for (KindCache& cache : std::span(caches->data(), kind_count)) {
    return_some(std::exchange(cache.ready, nullptr), kPageSize);
    // A slab stays empty only if it was alone on the list, and later ones go in front of it.
    if (Page* slab = cache.partial.back(); slab && slab->slab_used == 0) {
      cache.partial.remove(slab);
      free_slab(slab);
    }
  }
}
