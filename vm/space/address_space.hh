// RadixVM: an address space in which calls on disjoint ranges share no written cache line.
//
// A radix array, indexed by page number, is the truth; a small space has a list in its place. Page
// tables are caches of it. A process with one thread carries one table wherever it runs; once it
// has more, each core has its own, and the array records which cores have used each page. So
// unmapping what only this core has touched interrupts nobody.
//
// A call on a range that holds much memory works in steps, with safe points between them: steps.hh
// says how. So the caller of anything that takes a range of over kShortPages holds no spin lock,
// borrows nothing, and has a reference to the space. Faults and stack growth have no safe point.
//
// Ranges, hints and places are page numbers; an `address` is in bytes.
#pragma once

#include "kernel/mem/slab.hh"
#include "kernel/sched/mutex.hh"
#include "kernel/sched/pacer.hh"
#include "kernel/sched/work.hh"
#include "vm/page_table/page_table.hh"
#include "vm/radix/adaptive_array.hh"
#include "vm/space/page_state.hh"

inline constexpr Range kUserPages = {1 << 4, USER_LIMIT >> kPageShift};  // null stays unmapped

// The first thread's stack starts at a random place in the upper half of this, and mappings are
// placed below it.
inline constexpr Range kStackPages = {0x7ff80'0000, 0x7ffff'ffc0};
// A stack grows no closer than this to an accessible mapping.
inline constexpr u64 kStackGuardPages = 256;

// Each core places mappings in an arena of its own, if they are not too large.
inline constexpr u64 kArenaPages = u64{1} << 25, kLargestInArena = kArenaPages / 8;

// Whatever so many pages hold, a call deals with them in one step.
inline constexpr u64 kShortPages = paced(kLargePages);

class ForkProgress;

class AddressSpace final : public Refcounted, public SlabAllocated<AddressSpace>, private Work {
 public:
  // What belongs to the running program, most of it from its loader. Fork copies it.
  struct Image {
    u64 arguments = 0, environment = 0, environment_end = 0;
    u64 stack_end = kStackPages.end;  // the page above the first thread's stack
    u64 stack_gap = 0;                // how many pages below kStackPages are left for that too
    Range code, data, auxiliary;      // in bytes; the last is the auxiliary vector
    u64 stack_pointer = 0;
    Ref<Refcounted> executable;  // as the file system names it
    bool dumpable = true;        // other processes of its user may look inside
    bool is_random = false;      // whether the layout is
    bool refuses_huge_pages = false;
    bool may_have_segments = false;  // of System V
    u16 barrier_registrations = 0;   // membarrier commands
    u8 last_watcher = 0;             // no page's state has a higher number
  };

  AddressSpace() : Refcounted(Mode::kEager) {}
  // A large space is taken apart by deferred work, which may outlast the grace period.
  static void operator delete(AddressSpace* space, std::destroying_delete_t) { space->let_go(); }
  // Whether the last reference will leave such work.
  bool is_slow_to_free() const { return overhead_pages() > kSmallOverhead; }

  Result<Ref<AddressSpace>> fork();
  // Sleeps while a long fork is under way. Whoever changes the space calls this before the next
  // change, so that the fork can catch up: a thread does so on its way to user mode.
  void await_fork() {
    if (!is_forking()) [[likely]]
      return;
    Holding waiting(fork_and_break_lock_);
  }
  bool is_forking() const { return fork_progress_.load(relaxed); }
  // Call it before a second thread can run here. The space is the caller's own.
  Result<> prepare_for_threads();
  // Acquire: pairs with that, so that the cores' states are visible.
  bool threaded() const { return threaded_.load(acquire); }

  // Makes the processor use this space, or none.
  void activate() { core_state().table.load(this); }
  static void deactivate() { PageTable::load_none(); }

  // What follows is for the caller's own space, or for one that has not started to run.

  // Maps at the hint if that is free, and otherwise in this core's own part of the space.
  Result<u64> map_anywhere(u64 pages, const Mapping& mapping, u64 hint = 0);
  Result<u64> map_within(Range region, u64 pages, const Mapping& mapping);
  enum class IfMapped : u8 { kReplace, kFail };
  Result<> map_at(Range range, const Mapping& mapping, IfMapped if_mapped = IfMapped::kReplace);
  Result<> unmap(Range range);
  // Interrupts no core. Others may go on using the range for a few epochs.
  Result<> unmap_eventually(Range range);
  // Like Linux, this changes what precedes the first hole or forbidden page, and then fails.
  Result<> protect(Range range, u8 protection);
  // These two skip holes, and then fail with ENOMEM.
  Result<> set_flag(Range range, u8 flag, bool value);
  // Forgets private pages, so that they read as zeros or as the file again. It fails with
  // EINVAL, and leaves at least the rest, at a page with one of the flags or a refused source.
  Result<> discard(Range range, u8 refused_flags, bool refuse_sources);

  // Gives a mapping a new size, and a new place if one is named or if it may move and must.
  struct Remapping {
    Range old;  // if empty, the shared mapping that starts there is duplicated
    u64 pages;
    bool may_move = false;
    bool keep_old = false;  // the old range stays mapped, though its private pages leave
    std::optional<u64> destination;
  };
  Result<u64> remap(const Remapping& request);

  u64 current_break() const { return break_.load(relaxed); }
  Result<> set_break(u64 address, const Mapping& mapping);
  void start_heap(u64 address) { break_.store(heap_start_ = address, relaxed); }

  // Fails with ENOENT for an unmapped page, EACCES for a forbidden access, EFAULT past the end of
  // a file, ENOSPC, ENOMEM, or ERESTARTWAIT if the file's page is on its way. `use` says how deep
  // into the reserves it may reach.
  Result<> fault(u64 address, Access access, Use use);
  // Takes the faults of the range in advance, up to the first that fails. It is a safe point.
  Result<> populate(Range range, Access access);

  // Neighbouring pages that are mapped alike, as Linux has them in one vm_area_struct.
  struct Area {
    Range range;
    Mapping mapping;
  };
  // These hold no lock, so another thread's call may be seen half done. All but the first may have
  // safe points.
  std::optional<Mapping> mapping_of(u64 page) const;
  u64 next_mapped(Range range) const;  // or else the range's end
  std::optional<Area> first_area(Range range) const;
  u64 start_of_area(u64 page) const;

  // Call it before anything is mapped. Limits are in bytes.
  void leave_room_for_stack(u64 limit);
  // What a stack would have to add to reach an unmapped page, if its limit allows that.
  std::optional<Area> stack_growth(u64 page, u64 limit) const;
  // ENOENT if another mapping is too near. It does nothing if another thread got there first.
  Result<> grow_stack(const Area& growth, Use use);

  // What a word is, whatever address it is seen at: the source and offset of a shared mapping, and
  // otherwise this space and the address. EFAULT if it is not mapped. It writes nothing.
  struct WordId {
    const void* object = nullptr;
    u64 offset = 0;
    bool operator==(const WordId&) const = default;
  };
  Result<WordId> identify_word(u64 address) const;

  // What follows works on any borrowed space.

  Result<> read(u64 address, std::span<u8> to);
  Result<> write(u64 address, std::span<const u8> from);

  // Takes a borrowed mapping's pages out of the page tables. It may sleep.
  void revoke(Range range, FileMapping& file, bool private_copies_too);

  // Each reads a line of every core's.
  u64 mapped_pages() const { return total(&PageCounts::mapped); }
  u64 resident_pages() const { return total(&PageCounts::resident); }
  u64 overhead_pages() const { return total(&PageCounts::overhead); }
  u64 file_pages() const { return total(&PageCounts::file); }
  u64 data_pages() const { return total(&PageCounts::data); }
  u64 locked_pages() const { return total(&PageCounts::locked); }
  // The most pages that it has had. usage.cc says how exact they are.
  struct Sizes {
    u64 mapped, in_memory;
  };
  Sizes peaks();

  struct Heap {
    u64 start = 0, end = 0;
  };
  Heap heap() const { return {heap_start_, current_break()}; }

  struct Residency {
    u64 file = 0, anonymous = 0;
    u64 shared_anonymous = 0, large = 0;  // of the anonymous pages
    u64 anonymous_share = 0;              // in bytes, with each page divided among its owners
  };
  Residency residency(Range range);

  // Calls visit(Range, const Mapping&, bool resident, context) for the mapped parts of the range,
  // in order, each under its lock. `resident` is true of private pages. Neighbours are not merged.
  using Inspector = void (*)(Range, const Mapping&, bool, void*);
  void inspect(Range range, Inspector visit, void* context);
  template <class Visit>
  void inspect(Range range, Visit visit) {
    auto forward = [](Range part, const Mapping& mapping, bool resident, void* self) {
      (*static_cast<Visit*>(self))(part, mapping, resident);
    };
    inspect(range, forward, &visit);
  }

  // For facilities that edit the states themselves: see steps.hh.
  Result<> change_in_steps(Range range, auto step);
  void visit_in_steps(Range range, auto step);
  Result<WeakSpace*> weak_self();

  // Null unless the state's watcher is still there. Acquire: pairs with whoever entered it.
  PageWatcher* watcher_of(PageState state) const {
    if (!state.file.is_watched()) [[likely]]
      return nullptr;
    PageWatchers* table = weak_self_->watchers.load(acquire);
    return table ? (*table)[state.file.watcher()].load(acquire) : nullptr;
  }
  // Takes the range's pages from the watcher with that number, or from any. It has safe points.
  Result<> unwatch(Range range, std::optional<unsigned> watcher = {});

  Image image;

  // What mlockall() asks of mappings yet to be made.
  enum class Locking : u8 { kNone, kOnFault, kAtOnce };
  alignas(kCacheLine) std::atomic<Locking> future_locking = Locking::kNone;
  // A page's state does not say how it was locked. This keeps mremap from filling what it adds.
  std::atomic<bool> has_locked_on_fault = false;

 private:
  friend class LockedRange;
  friend class DeferredUnmap;
  friend class ForkCopier;
  friend class LongCall;

  // Pages gained, less pages lost.
  struct PageCounts {
    i64 mapped = 0;
    i64 resident = 0;  // private pages
    i64 overhead = 0;  // radix nodes and page tables
    i64 file = 0;      // sources' pages in the page tables, counted by the first core to use each
    i64 data = 0;      // mapped privately for writing
    i64 locked = 0;

    i64 in_memory() const { return resident + file; }
  };

  // How high one of a core's counts has been, since it last had the peaks raised.
  struct Watermark {
    i64 high = 0;
    i64 last_fall = 0;
    i64 last_time = 0;
  };
  static constexpr i64 kPeakBatch = 256;

  static constexpr u8 kGrandchild = 2;
  static constexpr i64 kSweepInterval = 128;
  // With no more nodes and page tables than this, a whole space is one step's work.
  static constexpr i64 kSmallOverhead = paced(48);

  // What one core keeps for itself. A space with one thread has just one of these.
  struct alignas(kCacheLine) CoreState {
    PageTable table;
    PageCounts counts;
    Watermark mapped_mark, in_memory_mark;
    u64 cursor = 0;                       // the next mapping goes just below this page
    u64 commons_cursor = 0;               // the same, for those that do not fit in the arena
    u64 too_large = kLargestInArena + 1;  // for the arena, until this core unmaps something there
    Range streak;                   // the neighbouring chunks that its last faults have mapped
    i64 sweep_at = kSweepInterval;  // the overhead at which to look for garbage
    std::atomic<unsigned> long_calls = 0;  // that began on this core, and are half done
  };

  ~AddressSpace() override = default;
  void expire() override;
  void run() override;
  void free_contents(auto pause, PageTable::Pause table_pause);
  void let_go();
  void drop_frame(PageState state) const;

  CoreState& core_state() { return threaded() ? core_states_[this_core()] : sole_state_; }
  // Whether the range is as a call would leave it. Without threads, locking it meets nobody.
  bool has_settled(Range range, auto... tests) const {
    return threaded() && pages_.has_settled(range, tests...);
  }
  bool is_small() const { return !threaded() && sole_state_.counts.overhead <= kSmallOverhead; }
  bool has_long_calls() const;
  Result<> map_in_steps(Range range, const Mapping& mapping, IfMapped if_mapped);
  u64 next_mapped(Range range, auto pause) const;
  u64 end_of_area(Range range, const Mapping& mapping, auto pause) const;
  Result<Ref<AddressSpace>> pin();
  void account(PageCounts change);
  void account_remotely(PageCounts change);
  void note_fall(Watermark& mark, i64 level, PageCounts change);
  Sizes raise_peaks(PageCounts change);
  u64 total(i64 PageCounts::* field) const;

  void fault_around(u64 page, bool with_zeros);
  void write_ahead(PageState state, Use use);
  Result<u64> fault_in_bulk(u64 page, Access access, Use use);

  u64 stack_floor() const { return kStackPages.first - image.stack_gap; }
  void note_stack(Range range);

  Range arena() const;
  Range commons() const;
  Result<u64> find_room(u64 pages, const Mapping& mapping, auto claim);
  Result<u64> find_room_elsewhere(u64 pages, const Mapping& mapping, auto claim);
  Result<u64> search(Range region, u64 pages, const Mapping& mapping, auto claim);
  u64 below_obstacle(Range range, const Mapping& mapping);
  void reuse_addresses(Range range);
  void sweep_if_due(u64 page);
  void sweep_arena(u64 page);
  Result<u64> move_anywhere(const Remapping& request);
  Result<> move(const Remapping& request, u64 destination, IfMapped if_mapped);
  Result<> move_at_once(const Remapping& request, u64 destination, IfMapped if_mapped);
  Result<> move_in_steps(const Remapping& request, u64 destination, IfMapped if_mapped);
  Result<u64> move_step(Range from, u64 destination, bool keep_old);
  Result<Mapping> single_mapping(Range range);
  Result<> grow_in_place(Range old, u64 pages);
  Result<> access_bytes(u64 address, size_t size, Access access, auto copy);

  // Every call reads these, and none writes them once there are threads.
  std::atomic<bool> threaded_ = false;
  std::atomic<bool> has_other_stacks_ = false;  // written once, if a second is ever made
  u8 generation_ = 0;                           // forks since the last execve, up to kGrandchild
  std::atomic<ForkProgress*> fork_progress_ = nullptr;  // but for this, during a long fork
  HeapArray<CoreState> core_states_;
  Ref<WeakSpace> weak_self_;
  AdaptiveArray<PageState> pages_;

  CoreState sole_state_;
  Range written_;  // without threads, the neighbouring pages that the last faults made private
  Mutex fork_and_break_lock_;
  u64 heap_start_ = 0;
  std::atomic<u64> break_ = 0;  // it is read without the lock
  // With threads, what cores that are not running here have changed, atomically.
  PageCounts remote_counts_;
  std::atomic<u64> mapped_peak_ = 0, in_memory_peak_ = 0;  // with threads
  u64 copy_number_ = 0;                                    // see FileMapping::child_copy
  std::atomic<bool> awaits_work_ = false;
};
