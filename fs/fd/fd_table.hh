// A table of descriptors.
//
// Each descriptor has two cache lines to itself. One says whether it is taken, and is claimed by
// compare-and-swap. The other says what it refers to. Looking a descriptor up writes nothing. The
// search for the lowest free one reads only the claims below its answer, and O_ANYFD starts that
// search in this core's own part of the table. A table that one task uses needs no atomic
// instruction.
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
//
//   fd_table.cc    growing the table, and changing one descriptor
//   fd_search.cc   finding a free one
//   fd_walks.cc    copying or closing them all
#pragma once

#include <abel/abi.h>

#include "fs/fd/file_share.hh"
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
  // These five have safe points if the table is large.
  // For fork and unshare.
  Result<Ref<FdTable>> copy() const;
  // For spawn and execve: only what survives an exec. Opening and closing close-on-exec
  // descriptors writes nothing that this reads.
  Result<Ref<FdTable>> copy_inheritable() const;
  void close_on_exec();
  void close_range(unsigned first, unsigned last, bool only_on_exec);
  // Before a second task is given the table.
  void share() {
    if (!shared_) begin_sharing();
  }
  // The last reference to a large table leaves most of its descriptors to deferred work.
  bool is_large() const { return groups_.load(relaxed); }
  // It is never used again, and is neither zero nor an address. Record locks belong to it.
  u64 id() const { return id_; }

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
  // `flags` it heeds O_ANYFD, O_CLOEXEC and kDuplicate.
  Result<FdReservation> reserve(int flags, unsigned lowest = 0);
  // For dup and F_DUPFD, which get the lowest whatever the caller's personality.
  static constexpr int kDuplicate = 1 << 28;
  // Makes reserve() search. Only a search looks at the personality, so that others need not.
  void forget_next_free() {
    if (!shared_) taken_below_ = 0;
  }
  // Reserves and installs.
  Result<long> add(Ref<File> file, int flags);
  // As dup2 does: closes whatever was there. EBADF if `fd` is not below `limit`.
  Result<> install_at(int fd, Ref<File> file, bool close_on_exec, u64 limit);
  // The same for a file that is only borrowed. It writes nothing if that is there already.
  Result<> duplicate_at(int fd, File& file, bool close_on_exec, u64 limit);
  Result<> close(int fd);

  Result<bool> closes_on_exec(int fd) const;
  Result<> set_close_on_exec(int fd, bool close_on_exec);

 private:
  friend class FdReservation;

  // A slot's word is zero, or a File pointer plus flags. It counts a reference to the file, or with
  // kInShare to the slot's share. Among threads, whoever changes an open descriptor locks the word.
  static constexpr u64 kCloseOnExec = 1, kLocked = 2, kInShare = 4;
  static File* file_in(u64 word) {
    return reinterpret_cast<File*>(word & ~(kCloseOnExec | kLocked | kInShare));
  }
  static u64 word_for(const File& file, bool close_on_exec) {
    return reinterpret_cast<u64>(&file) | (close_on_exec ? kCloseOnExec : 0);
  }
  // A claim is a vacancy, or says how the slot was taken. It is made before the word is set, and
  // given up before the word is cleared. Only a shared table has vacancies other than zero.
  static constexpr u64 kReserved = -1, kAssigned = -2;
  static bool is_vacancy(u64 claim) { return static_cast<i64>(claim) >= 0; }
  struct Slot {
    alignas(kCacheLine) std::atomic<u64> word;
    std::atomic<FileShare*> share;

    alignas(kCacheLine) std::atomic<u64> claim;
    std::atomic<u64> history;  // the last vacancy that was filled out of turn

    void fill(u64 value) {
      // The close that gave up the claim may not have cleared the word yet.
      while (word.load(relaxed)) [[unlikely]]
        relax();
      word.store(value, release);  // pairs with word_of()
    }
    // What the locked word counts.
    Refcounted& take_holder(u64 value) {
      if (!(value & kInShare)) [[likely]]
        return *file_in(value);
      return *share.exchange(nullptr, relaxed);
    }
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

  static constexpr unsigned kPageSlots = kPageSize / sizeof(Slot), kGroupPages = 32;
  static constexpr unsigned kGroupSlots = kPageSlots * kGroupPages;

  // The slots of a group that have ever held a descriptor that survives exec. Closing leaves them
  // marked. Neighbours have their marks in different lines.
  struct InheritableMarks : SlabAllocated<InheritableMarks> {
    static constexpr unsigned kLines = kGroupSlots / 64;
    struct alignas(kCacheLine) Line {
      std::atomic<u64> bits = 0;
    };
    std::array<Line, kLines> lines;

    void mark(unsigned fd) {
      std::atomic<u64>& bits = lines[fd % kLines].bits;
      if (u64 bit = u64{1} << fd / kLines % 64; !(bits.load(relaxed) & bit)) bits.fetch_or(bit);
    }
  };

  struct Group : SlabAllocated<Group> {
    alignas(kCacheLine) std::array<std::atomic<Slot*>, kGroupPages> pages{};
    alignas(kCacheLine) FullMarks full{};
    FullMarks* full_groups = nullptr;      // those with its bit; the first group has none
    std::atomic<unsigned> page_count = 0;  // there is no page beyond these
    // Only threads need them. Without them, every slot is read.
    InheritableMarks* inheritable = nullptr;
    // kInUse, kUnused, or a number that is unique to the walk which is finding out.
    static constexpr u64 kInUse = 0, kUnused = 1;
    std::atomic<u64> use = kInUse;

    ~Group();
    void review_use();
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
    bool claim(u64 how, bool in_turn) const {
      u64 expected = vacancy;
      if (vacancy && !in_turn) slot->history.store(vacancy, relaxed);
      return slot->claim.compare_exchange_strong(expected, how);
    }
    // After the claim. That was a full fence, if there can be a review_use() meanwhile.
    void note_taken() const {
      if (group->use.load() != Group::kInUse) [[unlikely]]
        group->use.store(Group::kInUse);
    }
    void note_inheritable() const {
      if (group->inheritable) group->inheritable->mark(fd);
    }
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
  u64 word_of(int fd) const {
    auto number = static_cast<unsigned>(fd);
    Slot* page = nullptr;
    if (number < kGroupSlots) [[likely]] {
      page = first_.pages[number / kPageSlots].load(acquire);
    } else if (Group* group = group_of(number)) {
      page = group->pages[number / kPageSlots % kGroupPages].load(acquire);
    }
    return page ? page[number % kPageSlots].word.load(acquire) : 0;  // pairs with fill()
  }
  File* peek(int fd) const { return file_in(word_of(fd)); }

  Result<Place> find_or_extend(unsigned fd) {
    if (Place place = find(fd); place.slot) [[likely]]
      return place;
    TRY(extend(fd));
    return find(fd);
  }
  Result<> extend(unsigned fd);
  static u64 unique_number();
  u64 lock(Slot& slot) const;
  Result<Place> find_target(int fd, u64 limit);
  Result<> assign(Place place, u64 word);
  Result<> replace(Place place, Ref<File> file, bool close_on_exec);
  static bool has_extras(File& file);
  static void drop(u64 table_id, File& file, Refcounted& holder);

  Result<Place> find_free(unsigned from, unsigned limit, auto& digest);
  Result<Place> find_free_further(unsigned from, unsigned limit, auto& digest);
  Result<Place> claim_lowest_among_threads(unsigned from, unsigned limit);
  Result<Place> claim_first(unsigned from, unsigned limit);
  Result<Place> claim_lowest(unsigned from, unsigned limit);
  Result<Place> claim_any(unsigned limit);
  Result<Place> claim_for_personality(int flags, unsigned lowest, unsigned limit);
  Result<Place> search_and_claim(int flags, unsigned lowest, unsigned limit);
  void cancel(unsigned fd);

  void for_each_group(auto visit, unsigned first = 0, unsigned last = kMaxDescriptors) const;
  static constexpr unsigned kBlockSlots = 8;
  static bool walk_group(Group& group, unsigned first_fd, auto visit);
  void for_each_block(auto visit, auto... bounds) const;
  static auto each_slot(auto visit);
  void begin_sharing();
  static void close_for_ever(u64 table_id, Slot& slot);
  class Copy;
  FileShare* share_for_child(Slot& slot, u64 word) const;

  alignas(kCacheLine) std::atomic<Groups*> groups_ = nullptr;
  std::atomic<unsigned> group_count_ = 1;
  bool shared_ = false;
  unsigned taken_below_ = 0;  // no lower descriptor is free; it is kept only until it is shared
  const u64 id_;
  mutable Group first_;
};

// A descriptor that is taken but not yet usable. It is free again unless a file is installed.
class FdReservation {
 public:
  FdReservation() = default;
  FdReservation(FdReservation&& other) noexcept : claim_(std::exchange(other.claim_, {})) {}
  FdReservation& operator=(FdReservation&& other) noexcept {
    std::swap(claim_, other.claim_);
    return *this;
  }
  ~FdReservation() {
    if (claim_.slot) claim_.table->cancel(claim_.fd);
  }

  explicit operator bool() const { return claim_.slot != nullptr; }
  int number() const { return static_cast<int>(claim_.fd); }
  // Returns the number.
  int install(Ref<File> file) {
    std::exchange(claim_.slot, nullptr)
        ->fill(FdTable::word_for(*file.leak(), claim_.close_on_exec));
    return number();
  }

 private:
  friend class FdTable;
  struct Claim {
    FdTable* table = nullptr;
    FdTable::Slot* slot = nullptr;
    unsigned fd = 0;
    bool close_on_exec = false;
  };
  explicit FdReservation(const Claim& claim) : claim_(claim) {}

  Claim claim_;
};
