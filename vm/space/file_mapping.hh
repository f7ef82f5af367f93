// How an address space refers to a file, and how truncation finds its way back.
#pragma once

#include <linux/mman.h>

#include "kernel/lib/tree.hh"
#include "kernel/mem/slab.hh"
#include "vm/radix/radix_array.hh"
#include "vm/space/page_source.hh"
#include "vm/space/page_watcher.hh"

class AddressSpace;

// A weak reference to an address space, for things that can outlive it.
class WeakSpace final : public Refcounted, public SlabAllocated<WeakSpace> {
 public:
  explicit WeakSpace(AddressSpace* space) : Refcounted(Mode::kEager), space(space) {}
  // Null once the space has expired.
  Ref<AddressSpace> upgrade() const;

  // The same without a reference, for truncation. If there is none, it sets `was_passed_over`.
  Borrowed<AddressSpace> borrow_to_revoke();

  std::atomic<AddressSpace*> space;  // null too until a fork has made it
  std::atomic<bool> was_passed_over = false;
  std::atomic<PageWatchers*> watchers = nullptr;  // it owns them; null until there has been one

 private:
  ~WeakSpace() override {
    if (PageWatchers* table = watchers.load(relaxed)) free_object(table);
  }
};

// One mapping of a source into one address space. It has a reference for each page that shows it.
//
// Every mapping is in an index from which truncation finds it. Each core has one, for the mappings
// that it made, so that running one program on many cores shares nothing. A mapping that another
// core unmaps stays in the index until it is freed, so that the call does not write there.
class FileMapping final : public Refcounted, public SlabAllocated<FileMapping> {
 public:
  struct Shape {
    PageSource* source;
    u64 origin;  // the page at which index zero would lie, modulo 2^64
    bool shared;
    u8 max_protection;
    MappedPath path;
    MemoryPolicy policy;

    bool may_write_source() const { return shared && max_protection & PROT_WRITE; }
    bool operator==(const Shape&) const = default;
  };
  FileMapping(WeakSpace& space, Range pages, const Shape& shape);

  u64 index_of(u64 page) const { return page - shape.origin; }
  // The pages that it was made to show these indices at.
  Range pages_at(Range indices) const {
    indices = indices & Range{index_of(pages.first), index_of(pages.end)};
    return indices.empty() ? Range()
                           : Range{indices.first + shape.origin, indices.end + shape.origin};
  }

  bool ends_before(u64 page) const { return shape.source->ends_before(index_of(page)); }
  // The source's page, which stays valid while the caller has `page` locked or in a page table.
  Result<Page*> page_for_fault(u64 page, bool will_write) const;
  // The same for consecutive pages, with null for each that is not in memory.
  void resident_pages(u64 first, std::span<Page*> found) const;

  // Call it before taking over the other's private pages or page table entries.
  void succeed(const FileMapping& other) const;
  // Whether its source is dropping pages that page tables may still hold. If not, any later
  // truncation will find this mapping.
  bool is_being_revoked() const { return shape.source->revocations_.load() > 0; }

  // Whether a shared mapping could write to a file of this mount. It has safe points.
  static bool any_writes_through(const Refcounted& mount);

  const Shape shape;
  const u16 home_core;  // which made it
  const Range pages;    // those that it was made for
  WeakSpace& space;

  // What stands for it in the child of a fork, for as long as the space has this `copy_number`.
  FileMapping* child_copy = nullptr;
  u64 copy_number = 0;

  // What its home core uses to index other mappings, wherever this one's process runs.
  alignas(kCacheLine) TreeLink<FileMapping> link;
  const PageSource* const indexed_source;

 private:
  ~FileMapping() override;
  void expire() override;

  bool mark_mapped(Page& page) const;
  void leave_index();

  bool is_in_index_ = true;
};
