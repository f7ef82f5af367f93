// RadixVM: an address space in which calls on disjoint ranges share no written cache line.
//
// A radix array, indexed by page number, is the truth. Page tables are caches of it. A process
// with one thread carries one table wherever it runs; once it has more, each core has its own,
// and the array records which cores have used each page. So unmapping what only this core has
// touched interrupts nobody.
//
// Nothing here sleeps. Ranges are of page numbers, and addresses are in bytes.
#pragma once

#include <linux/mman.h>

#include "kernel/mem/slab.hh"
#include "kernel/sync/spinlock.hh"
#include "vm/page_state.hh"
#include "vm/page_table.hh"
#include "vm/radix_array.hh"

inline constexpr Range kUserPages = {1 << 4, USER_LIMIT >> kPageShift};  // null stays unmapped

// The first thread's stack may grow to fill this, if its limit allows.
inline constexpr Range kStackPages = {0x7fff8'0000, 0x7fffc'0000};

// What to map.
struct Mapping {
  u8 protection = PROT_NONE;
  PageSource* source = nullptr;  // null for private memory that starts as zeros
  u64 first_index = 0;           // of the page in the source
  bool shared = false;
  bool may_write = true;  // whether mprotect may grant PROT_WRITE
  bool is_stack = false;
};

enum class Access : u8 { kRead = PROT_READ, kWrite = PROT_WRITE, kExecute = PROT_EXEC };

class AddressSpace final : public Refcounted, public SlabAllocated<AddressSpace> {
 public:
  // What the running program's loader recorded.
  struct Image {
    u64 arguments = 0, environment = 0, environment_end = 0;
    Ref<Refcounted> executable;  // as the file system names it
  };

  AddressSpace() : Refcounted(Mode::kEager) {}
  Result<Ref<AddressSpace>> fork();
  // Call it before a second thread can run here. The space is the caller's own.
  Result<> prepare_for_threads();

  // Makes the processor use this space, or none.
  void activate();
  static void deactivate() { PageTable::load_none(); }

  // Maps at the hint if that is free, and otherwise in this core's own part of the space.
  Result<u64> map_anywhere(u64 pages, const Mapping& mapping, u64 hint = 0);
  enum class IfMapped : u8 { kReplace, kFail };
  Result<> map_at(Range range, const Mapping& mapping, IfMapped if_mapped = IfMapped::kReplace);
  Result<> unmap(Range range);
  // Interrupts no core. Others may go on using the range for an epoch or two.
  Result<> unmap_eventually(Range range);
  Result<> protect(Range range, u8 protection);
  // Forgets private pages, so that they read as zeros or as the file again.
  Result<> discard(Range range);
  // Gives the mapping a new size, and a new place if one is named or if it may move and must.
  Result<u64> remap(Range old, u64 pages, bool may_move, std::optional<u64> destination);
  // Returns the break, which is unchanged if it could not move.
  u64 set_break(u64 address);
  void start_heap(u64 address) { heap_.lock()->start = address, heap_.lock()->end = address; }

  // Fails with ENOENT for an unmapped page, EACCES for a forbidden access, EFAULT past the end of
  // a file, ENOSPC, or ENOMEM. `use` says how deep into the reserves it may reach.
  Result<> fault(u64 address, Access access, Use use, u64 stack_limit);

  // These work on any space, not just the caller's.
  Result<> read(u64 address, std::span<u8> to);
  Result<> write(u64 address, std::span<const u8> from);
  u64 resident_pages() const;

  // Calls visit(Range, const Mapping&, bool resident, context) for the mapped parts of the range,
  // in order and under its lock. `resident` is true of private pages. Neighbours are not merged.
  using Visitor = void (*)(Range, const Mapping&, bool, void*);
  void inspect(Range range, Visitor visit, void* context);
  template <class Visit>
  void inspect(Range range, Visit visit) {
    auto forward = [](Range part, const Mapping& mapping, bool resident, void* self) {
      (*static_cast<Visit*>(self))(part, mapping, resident);
    };
    inspect(range, forward, &visit);
  }

  // What a word is, whatever address it is seen at: the source and offset of a shared mapping, and
  // otherwise this space and the address. EFAULT if it is not mapped. It writes nothing.
  struct Location {
    const void* object = nullptr;
    u64 offset = 0;
    bool operator==(const Location&) const = default;
  };
  Result<Location> locate(u64 address) const;

  Image image;

 private:
  friend class PageSource;
  friend class Revocation;
  friend class LingeringRange;
  using Pages = RadixArray<PageState>;

  // What one core keeps for itself. A space with one thread has a single seat.
  struct alignas(kCacheLine) Seat {
    PageTable table;
    u64 cursor = 0;     // the next mapping goes just below this page
    i64 resident = 0;   // private pages gained here, less those lost here
    u64 last_unmapped = 0;
    i64 unmaps_until_sweep = 0;
  };

  ~AddressSpace() override = default;
  void expire() override;

  bool threaded() const { return threaded_.load(acquire); }
  Seat& seat() { return threaded() ? seats_[this_core()] : only_seat_; }
  std::span<Seat> all_seats() { return threaded() ? std::span(seats_.data(), seats_.size()) : std::span(&only_seat_, 1); }
  Range arena() const;

  Result<PageState> state_for(Range range, const Mapping& mapping);
  Result<> place(Pages::Locked& locked, Range range, const Mapping& mapping);
  void vacate(Pages::Locked& locked, Range range);
  Result<u64> find_room(u64 pages, auto claim);
  Result<> move(Range old, Range target, IfMapped if_mapped);
  void note_unmapped(Range range);
  void sweep(u64 page);
  void forget_private_pages(Pages::Locked& locked, Range range);
  void revoke_view(const View& view, Range range);

  struct Resolved {
    Page* page;
    bool writable;
  };
  Result<Resolved> resolve(u64 page, PageState& state, bool write, Use use);
  Result<> map_neighbours(Pages::Locked& locked, Range block);
  Result<> access_bytes(u64 address, size_t size, bool write, auto copy);

  struct Heap {
    u64 start = 0, end = 0;
  };

  std::atomic<bool> threaded_ = false;
  HeapArray<Seat> seats_;
  Pages pages_{Pages::kMaxHeight};
  Seat only_seat_;
  alignas(kCacheLine) Guarded<Heap> heap_;
};
