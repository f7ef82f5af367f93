// Small objects. A slab is a page of one type of object, and belongs to one core, which allocates
// and frees in it without locks. No two objects share a cache line.
//
//   class Pipe final : public Refcounted, public SlabAllocated<Pipe> { ... };
//   Ref<Pipe> pipe = TRY(make_ref<Pipe>());
#pragma once

#include "kernel/lib/check.hh"
#include "kernel/lib/hook.hh"
#include "kernel/lib/result.hh"
#include "kernel/mem/label.hh"

using SlabKind = u16;
SlabKind register_slab_kind(size_t object_size, void (*label)(void*), std::string_view type);
void* allocate_object(SlabKind kind);

// Any size up to kMaxAllocation, aligned to a cache line, and to a page if over half of one.
// Over a page it visits the pool, and may not be physically contiguous.
inline constexpr size_t kMaxAllocation = size_t{16} << 20;
void* allocate_bytes(size_t size);

// Frees what either returned. Null is allowed.
void free_object(void* object);
// The same, but quicker when objects of a kind come and go.
void free_object(void* object, SlabKind kind);

// Called each time that a core has made some more slabs, under whatever locks it holds.
inline HookList<void()> slab_growth_hooks;

// Sends home what this core freed for others.
void send_freed_objects();
// Takes in a thousand or so of those that they freed for it. Returns whether it left any.
bool take_in_freed_objects();
// Gives up this core's empty slabs.
void drain_slabs();

// Gives T a `new` that returns null when memory is out. A class derived from T needs its own.
template <class T>
class SlabAllocated {
 public:
  static void* operator new([[maybe_unused]] size_t size) noexcept {
    static_assert(sizeof(T) <= kPageSize);
    ASSERT(size == sizeof(T));
    return allocate_object(slab_kind_);
  }
  static void operator delete(void* object) { free_object(object, slab_kind_); }

 private:
  static const SlabKind slab_kind_;
};

template <class T>
const SlabKind SlabAllocated<T>::slab_kind_ =
    register_slab_kind(sizeof(T), label_page<T>, kSanitized ? checker::name_of<T>() : "");

// Owns an array on the heap.
template <class T>
class HeapArray {
 public:
  constexpr HeapArray() = default;
  HeapArray(HeapArray&& other) noexcept : items_(std::exchange(other.items_, {})) {}
  HeapArray& operator=(HeapArray&& other) noexcept {
    std::swap(items_, other.items_);
    return *this;
  }
  ~HeapArray() {
    for (T& item : items_) item.~T();
    if (data()) free_object(data());
  }

  // The items are default-initialised, which leaves plain bytes as they were found.
  static Result<HeapArray> create(size_t count) {
    if (count > kMaxAllocation / sizeof(T)) return Error(ENOMEM);
    HeapArray array;
    array.items_ = {static_cast<T*>(TRY(or_no_memory(allocate_bytes(count * sizeof(T))))), count};
    for (T& item : array.items_) ::new (&item) T;
    return array;
  }

  T* data() const { return items_.data(); }
  size_t size() const { return items_.size(); }
  bool empty() const { return items_.empty(); }
  T& operator[](size_t index) const { return items_[index]; }
  T* begin() const { return data(); }
  T* end() const { return data() + size(); }

 private:
  std::span<T> items_;
};
