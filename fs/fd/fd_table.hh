// A table of descriptors.
//
// Each descriptor has a cache line to itself, and there is no lock: a slot is claimed by
// compare-and-swap. Looking a descriptor up writes nothing. The search for the lowest free one
// reads only slots below its answer, and O_ANYFD starts that search in this core's own part of
// the table.
//
// Where threads share a table, one may close a descriptor that the search has passed, so a second
// search must give the same answer. That proves it, unless a higher slot was filled meanwhile while
// a lower one was free. So a slot that is filled out of turn notes that in its history, and the two
// searches must see the same histories too. Each close leaves a word of its own, so a claim fails
// if its slot has been taken and freed since.
//
//   FdReservation slot = TRY(task.fds().reserve(flags));
//   Ref<File> file = TRY(...);
//   return slot.install(std::move(file));
#pragma once

#include <abel/abi.h>

#include "fs/vfs/file.hh"
#include "kernel/lib/hook.hh"
#include "kernel/sched/work.hh"

class FdReservation;
class FdTable;

// A descriptor has been closed, and its file's inode has extras, such as locks.
inline HookList<void(u64 table_id, File&)> descriptor_close_hooks;

class FdTable final : public Refcounted, public SlabAllocated<FdTable> {
 public:
  static constexpr unsigned kMaxDescriptors = 1 << 20;

  static Result<Ref<FdTable>> create();
  // These four have safe points if the table is large.
  // For fork and unshare.
  Result<Ref<FdTable>> copy() const;
  // For spawn and execve: only what survives an exec. Opening and closing close-on-exec
  // descriptors writes nothing that this reads.
  Result<Ref<FdTable>> copy_inheritable() const;
  void close_on_exec();
  void close_range(unsigned first, unsigned last, bool only_on_exec);
  // The last reference to a large table leaves most of its descriptors to deferred work.
  bool is_large() const { return groups_.load(relaxed); }
  // It is never used again, and is neither zero nor an address. Record locks belong to it.
  u64 id() const { return id_; }
  // Before a second task is given the table.
  void share() {
    if (!shared_) shared_ = true;
  }

  // EBADF if it is not open, or was opened with O_PATH.
  Result<Borrowed<File>> get(int fd) const {
    File* file = peek(fd);
    if (!file || file->flags() & O_PATH) return Error(EBADF);
    return Borrowed<File>(file);
  }
  // For the calls that accept O_PATH.
  Result<Borrowed<File>> get_any(int fd) const {
    File* file = peek(fd);
    if (!file) return Error(EBADF);
    return Borrowed<File>(file);
  }
  // The first open descriptor that is at least `from`.
  std::optional<int> next_open(unsigned from) const;

  // A free descriptor, at least `lowest` and below the caller's RLIMIT_NOFILE, or EMFILE. Of
  // `flags` it heeds O_ANYFD and O_CLOEXEC.
  Result<FdReservation> reserve(int flags, unsigned lowest = 0);
  // Reserves and installs.
  Result<long> add(Ref<File> file, int flags);
  // As dup2 does: closes whatever was there. EBADF if `fd` is not below `limit`.
  Result<> install_at(int fd, Ref<File> file, bool close_on_exec, u64 limit);
  Result<> close(int fd);

  Result<bool> closes_on_exec(int fd) const;
  Result<> set_close_on_exec(int fd, bool close_on_exec);

 private:
  friend class FdReservation;

  // A slot's word is a counted File pointer, perhaps plus flags, or kReserved, or a vacancy.
  // As signed numbers they come in that order. Vacancies have no flags.
  static constexpr u64 kCloseOnExec = 1, kClosing = 2, kReserved = -4;
  static bool is_vacancy(u64 word) { return static_cast<i64>(word) >= 0; }
  static bool is_closing(u64 word) { return word & kClosing; }
  static File* file_in(u64 word) {
    bool is_file = static_cast<i64>(word) < static_cast<i64>(kReserved);
    return is_file ? reinterpret_cast<File*>(word & ~(kCloseOnExec | kClosing)) : nullptr;
  }
  struct alignas(kCacheLine) Slot {
    std::atomic<u64> word;
    std::atomic<u64> history;  // the last vacancy that was filled out of turn

    u64 settled_word() const;
  };

  // The pages of a group, or the groups, that a search may skip.
  struct FullMarks {
    std::atomic<u64> bits, history;

    void mark(u64 bit) { history++, bits.fetch_or(bit); }
    void unmark(u64 bit) { bits.fetch_and(~bit); }
  };

  // The sum of the histories that a search passes. The first of two reads each history before the
  // state that goes with it, and the second after.
  enum class Pass : u8 { kOnly, kFirst, kSecond };
  template <Pass kPass>
  struct Digest {
    u64 sum = 0;

    u64 read(const std::atomic<u64>& state, const std::atomic<u64>& history) {
      if (kPass == Pass::kFirst) sum += history.load(acquire);
      u64 value = state.load(acquire);
      if (kPass == Pass::kSecond) sum += history.load(acquire);
      return value;
    }
  };

  static constexpr unsigned kPageSlots = kPageSize / sizeof(Slot), kGroupPages = 16;
  static constexpr unsigned kGroupSlots = kPageSlots * kGroupPages;
  struct Group : SlabAllocated<Group> {
    alignas(kCacheLine) std::array<std::atomic<Slot*>, kGroupPages> pages{};
    // The slots that have ever held a descriptor that survives exec. Closing leaves them set.
    alignas(kCacheLine) std::array<std::atomic<u64>, kGroupPages> inheritable{};
    alignas(kCacheLine) FullMarks full{};
    FullMarks* full_groups = nullptr;  // those with its bit; the first group has none
    ~Group();
  };
  // All but the first. As work, they close their descriptors and free themselves.
  struct Groups final : std::array<std::atomic<Group*>, kMaxDescriptors / kGroupSlots>, Work {
    void run() override;
    u64 table_id = 0;
    alignas(kCacheLine) std::array<FullMarks, kMaxDescriptors / kGroupSlots / 64> full;
  };

  struct Place {
    Group* group = nullptr;
    Slot* slot = nullptr;
    unsigned fd = 0;
    u64 vacancy = 0;  // as seek_free() found it

    unsigned page() const { return fd / kPageSlots % kGroupPages; }
    u64 group_bit() const { return u64{1} << fd / kGroupSlots % 64; }
    bool is_in_full_page() const { return group->full.bits.load() >> page() & 1; }
    bool seek_free(unsigned limit, auto& digest);
    bool claim(bool in_turn) const;
    void note_inheritable() const;
    void note_free() const;
    unsigned past_full_groups(auto& digest) const;
  };

  FdTable();
  ~FdTable() override = default;
  void expire() override;

  Group* group_of(unsigned fd) const {
    if (fd < kGroupSlots) [[likely]]
      return &first_;
    Groups* groups = groups_.load(acquire);
    return groups && fd < kMaxDescriptors ? (*groups)[fd / kGroupSlots].load(acquire) : nullptr;
  }
  // Its slot is null if the table does not reach so far.
  Place find(unsigned fd) const {
    Place place = {group_of(fd), nullptr, fd};
    Slot* page = place.group ? place.group->pages[place.page()].load(acquire) : nullptr;
    if (page) place.slot = page + fd % kPageSlots;
    return place;
  }
  File* peek(int fd) const {
    Slot* slot = find(fd).slot;
    return slot ? file_in(slot->word.load(acquire)) : nullptr;
  }

  Result<Place> find_or_extend(unsigned fd);
  Result<> extend(unsigned fd);
  Result<Place> find_free(unsigned from, unsigned limit, auto& digest);
  Result<Place> find_free_further(unsigned from, unsigned limit, auto& digest);
  Result<Place> find_lowest_among_threads(unsigned from, unsigned limit);
  Result<Place> claim_lowest(unsigned from, unsigned limit, bool exactly);
  void for_each_page(auto visit, unsigned first = 0, unsigned last = kMaxDescriptors) const;
  void for_each_used(auto visit, auto... bounds) const;
  static void close_for_ever(u64 table_id, Slot& slot, u64 word);
  static Result<Ref<FdTable>> create_from(auto for_each);
  static void drop(u64 table_id, File& file);

  alignas(kCacheLine) std::atomic<Groups*> groups_ = nullptr;
  std::atomic<unsigned> group_count_ = 1;
  bool shared_ = false;
  const u64 id_;
  mutable Group first_;
};

// A descriptor that is taken but not yet usable. It is free again unless a file is installed.
class FdReservation {
 public:
  FdReservation() = default;
  FdReservation(FdReservation&& other) noexcept
      : place_(std::exchange(other.place_, {})), close_on_exec_(other.close_on_exec_) {}
  FdReservation& operator=(FdReservation&& other) noexcept {
    std::swap(place_, other.place_);
    close_on_exec_ = other.close_on_exec_;
    return *this;
  }
  ~FdReservation() {
    if (place_.slot) cancel();
  }

  explicit operator bool() const { return place_.slot != nullptr; }
  int number() const { return static_cast<int>(place_.fd); }
  // Returns the number.
  int install(Ref<File> file);

 private:
  friend class FdTable;
  FdReservation(FdTable::Place place, bool close_on_exec)
      : place_(place), close_on_exec_(close_on_exec) {}
  void cancel();

  FdTable::Place place_;
  bool close_on_exec_ = false;
};
