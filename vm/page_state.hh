// What an address space knows about one page, or about a run of identical ones.
#pragma once

#include "kernel/mem/slab.hh"
#include "vm/page_source.hh"
#include "vm/radix_array.hh"

class AddressSpace;

// One mapping of a source into one address space. It has a reference for each page that shows it.
//
// Every view is on a list from which truncation finds it. The lists are per core, not per file,
// so that running one program on many cores shares nothing.
class View final : public Refcounted, public SlabAllocated<View> {
 public:
  struct Shape {
    PageSource* source;
    u64 origin;  // the page at which index zero would lie, modulo 2^64
    bool shared, may_write;
  };
  View(AddressSpace& space, const Shape& shape);

  u64 index_of(u64 page) const { return page - shape.origin; }

  // A weak pointer: a space that has expired has no page tables left to correct.
  std::atomic<AddressSpace*> space;
  const Shape shape;

  // Calls visit(View&, context) for each view of the source, holding no lock.
  static void for_each_of(const PageSource& source, void (*visit)(View&, void*), void* context);
  ListLink<View> link;

 private:
  ~View() override = default;
  void expire() override;

  unsigned home_core_;
};

struct PageState {
  enum class Kind : u8 {
    kUnmapped,
    kMapped,
    kStack,      // mapped as far down as the stack's limit
    kLingering,  // unmapped, but some core's TLB may not know yet
  };
  static constexpr u16 kNoCore = 0, kManyCores = 0xffff;

  View* view = nullptr;  // null for anonymous memory
  u32 frame = 0;         // of a private page, which takes precedence over the view
  u16 users = kNoCore;   // whose page table may have the page: one core plus one, or many
  u8 protection = 0;
  Kind kind = Kind::kUnmapped;

  bool mapped() const { return kind == Kind::kMapped || kind == Kind::kStack; }
  bool shared() const { return view && view->shape.shared; }
  Page* private_page() const { return frame ? Page::at_frame(frame) : nullptr; }
};
