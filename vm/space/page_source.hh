// A file, as virtual memory sees it.
//
// Mappings keep the source alive, but count no reference to its pages. A source that drops pages
// first makes them unreachable, then calls revoke_pages(), which frees them.
#pragma once

#include "kernel/mem/page.hh"
#include "kernel/mem/policy.hh"
#include "kernel/sync/refcache.hh"
#include "vm/radix/radix_array.hh"

class PageSource : public Refcounted {
 public:
  // The page at `index`, filling a hole if need be. EFAULT past the end of the file, and ENOMEM
  // or ENOSPC if there is no room, and would_block() if the page is on its way. `will_write` means
  // through a shared mapping.
  // Both run under the faulting range's lock, and possibly inside a copy to or from user memory.
  virtual Result<Page*> page_for_fault(u64 index, bool will_write) = 0;
  // True only if that would fail with EFAULT. The caller need hold no lock.
  virtual bool ends_before(u64 /*index*/) { return false; }
  // False if it keeps no time of modification, so that a read fault may grant writing too.
  virtual bool notes_writes() const { return true; }
  // The page if it is there, or null. It writes nothing.
  virtual Page* resident_page(u64 index) = 0;
  // The same for consecutive pages.
  virtual void resident_pages(u64 first, std::span<Page*> pages) {
    for (Page*& page : pages) page = resident_page(first++);
  }
  // Punches a hole, for MADV_REMOVE. The caller holds no lock.
  virtual Result<> remove_pages(u64 /*first*/, u64 /*end*/) { return Error(EOPNOTSUPP); }
  // For fsync and msync: makes its changes last, if it has a store. The caller has a reference.
  enum class Sync : bool { kData, kAll };
  virtual Result<> sync(Sync /*what*/) { return {}; }
  // Where its pages are to come from, if it can keep that. The first has safe points.
  virtual Result<> set_policy(Range /*indices*/, MemoryPolicy /*policy*/) { return {}; }
  virtual MemoryPolicy policy_at(u64 /*index*/) const { return {}; }

  // What /proc/PID/maps says of it.
  struct Label {
    u32 device = 0;
    u64 number = 0;
  };
  virtual Label label() const { return {}; }
  // How many mappings were made over the page at `index`. It looks on every core, with safe
  // points.
  u64 count_mappings(u64 index) const;
  // Whether it is a CountedSource.
  bool is_counted() const { return is_counted_; }

 protected:
  explicit PageSource(Mode mode, bool is_counted = false)
      : Refcounted(mode), is_counted_(is_counted) {}

  // `pages`, a few thousand at most, were among these indices. Removes them from every page table,
  // and retires them. It may sleep. A source that has expired has no mappings, and need not call
  // it.
  void revoke_pages(PageList& pages, Range indices, bool private_copies_too);
  // Only removes them from the page tables, so that the next access faults. It may sleep.
  void withdraw_pages(Range indices, bool private_copies_too,
                      Page::Mapped mark = Page::Mapped::kByManyCores);
  // Whether it has a mapping, and whether a shared one could write to it. They look on every core,
  // with safe points.
  bool is_mapped() const;
  bool is_mapped_for_writing() const;

 private:
  friend class FileMapping;

  const bool is_counted_;
  // Whether a mapping has taken over pages from one that another core made. It is set once.
  std::atomic<bool> has_handed_pages_on_ = false;
  std::atomic<u32> revocations_ = 0;  // that are under way
};

// The path by which a mapped file was opened, as the file system's objects. A mapping counts a
// reference to each, and both are scalable. Both are null if the source has no path.
struct MappedPath {
  Refcounted* mount = nullptr;
  Refcounted* name = nullptr;
  bool operator==(const MappedPath&) const = default;
};
