// The buckets of a NameTable, at one size. name_table.hh says who may touch them, and when.
//
// A bucket is chosen by the hash's top bits and its chain is sorted, so entries are in hash order
// whatever the size. Changing the size therefore moves no entry: it only cuts chains, or joins
// them.
//
// Buckets come in segments of a page. A table of many segments also has a bit for each, which is
// set while the segment has an entry or a writer. So no search looks at many empty buckets.
#pragma once

#include "fs/name_table/name_entry.hh"
#include "kernel/mem/page.hh"
#include "kernel/sync/spinlock.hh"
#include "kernel/time/clock.hh"

// Each is a power of two's exponent. Tests make them small.
struct NameTableSizes {
  unsigned segment_bits = 6;
  unsigned step_bits = kSanitized ? 8 : 10;       // the buckets that a change of size moves at once
  unsigned unmarked_bits = kSanitized ? 12 : 14;  // the most buckets that do without those bits
};

template <class Target, NameTableSizes kSizes>
class NameBuckets final : public Retirable, public SlabAllocated<NameBuckets<Target, kSizes>> {
 public:
  using Entry = NameEntry<Target>;

  struct alignas(kCacheLine) Bucket {
    std::atomic<Entry*> head = nullptr;
    SpinLock lock;
    u32 length = 0;
    u32 last_writer = 0;
    u64 last_removed = 0;  // the hash of the last name to leave others behind
    u32 handoffs = 0;      // from core to core, in quick succession
    Nanoseconds last_handoff = 0;
    u64 handed_for = 0;  // the hash of the name that was wanted then
  };
  static constexpr size_t kSegment = size_t{1} << kSizes.segment_bits;
  static constexpr u64 kEndOfHashes = u64{1} << Name::kHashBits;

  // Where a name is, or would go, in a locked bucket.
  struct Position {
    NameBuckets* buckets = nullptr;
    Bucket* bucket = nullptr;
    std::atomic<Entry*>* link = nullptr;
    Entry* entry = nullptr;
    u64 hash = 0;
    bool has_removed = false;

    void seek(const Name& name) {
      hash = name.hash();
      for (link = &bucket->head; (entry = link->load(relaxed)); link = &entry->next) {
        if (entry->hash > name.hash()) break;
        if (entry->is(name)) return;
      }
      entry = nullptr;
    }
    Target* target() const { return entry ? entry->target.load(relaxed) : nullptr; }

    void link_in(Entry& added) {
      added.next.store(link->load(relaxed), relaxed);
      link->store(entry = &added, release);  // pairs with every walk along a chain
      bucket->length++;
    }
    void link_out() {
      link->store(entry->next.load(relaxed), release);
      if (--bucket->length > 0) note_neighbours();
      entry->retire();
      has_removed = true;
    }
    // Their readers leave no trace, so one is presumed to have had the line in between.
    void note_neighbours() {
      bool again = std::exchange(bucket->last_removed, entry->hash) == entry->hash;
      if (again && core_count() > 1) bucket->last_writer = kMaxCores;
    }
  };

  // It has no segment until allocate_below() is called.
  static Result<NameBuckets*> create(unsigned bits) {
    NameBuckets* buckets = TRY(or_no_memory(new NameBuckets(bits)));
    if (buckets->allocate_index()) return buckets;
    delete buckets;
    return Error(ENOMEM);
  }
  ~NameBuckets() override { free_segments(segment_count_); }
  // A large table goes a part at a time.
  void reclaim() override {
    constexpr size_t kSegmentsAtOnce = 128;
    if (segment_count_ > kSegmentsAtOnce) return free_segments(kSegmentsAtOnce), retire();
    delete this;
  }

  // Makes the buckets for the hashes below `end`.
  Result<> allocate_below(u64 end) {
    for (; segment_count_ * kSegment < index_of(end); segment_count_++) {
      size_t count = std::min(size(), kSegment);
      void* memory = TRY(or_no_memory(allocate_bytes(count * sizeof(Bucket))));
      segments_[segment_count_] = static_cast<Bucket*>(memory);
      for (Bucket& bucket : std::span(segments_[segment_count_], count)) ::new (&bucket) Bucket;
    }
    return {};
  }

  unsigned bits() const { return Name::kHashBits - shift_; }
  size_t size() const { return size_t{1} << bits(); }
  size_t index_of(u64 hash) const { return hash >> shift_; }
  u64 first_hash_of(size_t index) const { return u64{index} << shift_; }
  Bucket& operator[](size_t index) const { return segments_[index / kSegment][index % kSegment]; }
  Bucket& of(u64 hash) const { return (*this)[index_of(hash)]; }

  // Skips the segments that are known to be empty. The result may be beyond `end`.
  size_t next_marked(size_t index, size_t end) const {
    for (; marks_.data() && index < end; index = round_up(index + 1, 64 * kSegment)) {
      auto [word, bit] = mark_of(index);
      if (u64 marks = word.load() & -bit) {
        return std::max(index,
                        round_down(index, 64 * kSegment) + std::countr_zero(marks) * kSegment);
      }
    }
    return index;
  }
  // The first bucket that has an entry or a writer, among those from `index` up to `end`, or `end`.
  size_t next_in_use(size_t index, size_t end) const {
    while ((index = next_marked(index, end)) < end) {
      size_t stop = std::min(end, round_up(index + 1, kSegment));
      for (const Bucket* bucket = &(*this)[index]; index < stop; index++, bucket++) {
        // The lock first: its holder may add an entry and let go.
        bool is_locked = bucket->lock.held();
        std::atomic_thread_fence(acquire);  // pairs with unlock()
        if (is_locked || bucket->head.load(relaxed)) return index;
      }
    }
    return end;
  }

  // Calls visit(Entry&) in hash order. It may free the entry, or relink earlier ones.
  void for_each_in(size_t first, size_t end, auto visit) const {
    for (size_t index = first; index < end; index++) {
      // Acquire: pairs with link_in().
      for (Entry* entry = (*this)[index].head.load(acquire); entry;)
        visit(*std::exchange(entry, entry->next.load(acquire)));
    }
  }

  // The longest of many chains exceeds the mean by more.
  static unsigned longest_chain(unsigned bits) { return 3 + bits / 2; }
  // Whether the entries of these buckets would make short chains in a smaller table.
  bool would_fit(size_t first, size_t end, unsigned fewer_bits) const {
    u64 index = 0, length = 0, longest = 0;
    for_each_in(first, end, [&](Entry& entry) {
      u64 before = std::exchange(index, entry.hash >> (Name::kHashBits - fewer_bits));
      longest = std::max(longest, length = index == before ? length + 1 : 1);
    });
    return longest < longest_chain(fewer_bits);
  }

  // Whether the hash's segment has so few entries that the table is probably far too large.
  bool is_sparse_around(u64 hash) const {
    constexpr unsigned kFewInSegment = kSegment / 32;
    unsigned used = 0;
    for (Bucket& bucket : std::span(segments_[index_of(hash) / kSegment], kSegment)) {
      if (bucket.head.load(relaxed) && ++used > kFewInSegment) return false;
    }
    return true;
  }

  // Hands the entries below `end` to the successor, which has buckets for them.
  void move_below(u64 end) {
    size_t first = index_of(moved_below.load(relaxed)), stop = index_of(end);
    lock(first, stop);
    stale_below.store(end);
    NameBuckets& heir = *successor.load(relaxed);
    Entry* previous = nullptr;
    for_each_in(first, stop, [&](Entry& entry) {
      Bucket& bucket = heir.of(entry.hash);
      bool is_first = bucket.length++ == 0;
      if (is_first) bucket.head.store(&entry, relaxed), heir.mark_in_use(entry.hash);
      // Release: a reader that meets a cut sees that its bucket is stale.
      if (previous) previous->next.store(is_first ? nullptr : &entry, release);
      previous = &entry;
    });
    // These buckets may outlive the entries.
    for (size_t index = first; index < stop; index++) (*this)[index].head.store(nullptr, release);
    moved_below.store(end, release);
    unlock(first, stop);
  }

  // The caller has the hash's bucket locked.
  void mark_in_use(u64 hash) {
    if (!marks_.data()) [[likely]]
      return;
    auto [word, bit] = mark_of(index_of(hash));
    if (!(word.load() & bit)) word.fetch_or(bit);
  }
  // The caller has no bucket locked, and has just written to the hash's.
  void unmark_if_empty(u64 hash) {
    if (marks_.data() && !of(hash).head.load(relaxed)) [[unlikely]]
      unmark_segment(round_down(index_of(hash), kSegment));
  }

  // A bucket whose hashes are below the first of these may not be written, and may lack entries.
  // Below the second, the successor has them. In between, they are on their way.
  std::atomic<u64> stale_below = 0, moved_below = 0;
  std::atomic<NameBuckets*> successor = nullptr;

 private:
  explicit NameBuckets(unsigned bits) : shift_(Name::kHashBits - bits) {}

  Result<> allocate_index() {
    size_t segments = (size() + kSegment - 1) / kSegment;
    segments_ = TRY(HeapArray<Bucket*>::create(segments));
    if (bits() > kSizes.unmarked_bits)
      marks_ = TRY(HeapArray<std::atomic<u64>>::create((segments + 63) / 64));
    return {};
  }

  void free_segments(size_t count) {
    for (; count > 0; count--) free_object(segments_[--segment_count_]);
  }

  void lock(size_t first, size_t end) {
    for (size_t index = first; index < end; index++) (*this)[index].lock.lock();
  }
  void unlock(size_t first, size_t end) {
    for (size_t index = first; index < end; index++) (*this)[index].lock.unlock();
  }

  std::pair<std::atomic<u64>&, u64> mark_of(size_t index) const {
    return {marks_[index / kSegment / 64], u64{1} << index / kSegment % 64};
  }
  // A step of a change of size fills whole segments, so none of these is being filled.
  [[gnu::noinline]] void unmark_segment(size_t first) {
    size_t end = first + kSegment;
    auto is_empty = [&] {
      return std::none_of(&(*this)[first], &(*this)[first] + kSegment,
                          [](const Bucket& bucket) { return bucket.head.load(relaxed); });
    };
    if (!is_empty()) return;
    lock(first, end);
    if (auto [word, bit] = mark_of(first); is_empty()) word.fetch_and(~bit);
    unlock(first, end);
  }

  const unsigned shift_;
  size_t segment_count_ = 0;  // that exist so far
  HeapArray<Bucket*> segments_;
  HeapArray<std::atomic<u64>> marks_;
};
