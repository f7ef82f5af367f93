// Buckets that grow and shrink under readers and writers, a step at a time.
//
// A change of size gives the buckets a successor, and then moves the entries to it in hash order. A
// step locks a thousand or so buckets, and each write to the table takes one step. A small table
// therefore changes at once, and a large one never holds anybody up for long.
//
// Meanwhile everyone starts at the old buckets. Cutting a chain can hide an entry from a reader but
// never invent one. So only a reader that misses, or a writer, has to check whether its bucket is
// stale, and if so goes on to the successor.
//
// Lock order: large_, resizing_, then buckets by table address and hash.
#pragma once

#include "fs/name_table/name_buckets.hh"
#include "kernel/lib/list.hh"
#include "kernel/sched/scheduler.hh"

template <class Target, NameTableSizes kSizes>
class ResizableBuckets : Pinned {
 public:
  // If there is no entry, makes sure that there never is one again.
  bool close_if_empty() {
    for (; !has_entry(); relax()) {
      if (is_unused() && try_to_close()) return true;
    }
    return false;
  }
  bool closed() const { return closed_.load(relaxed); }

  // Gives back the buckets that large tables no longer need. It has safe points.
  static void shrink_all() {
    for (u64 round = ++large_.lock()->round;; yield_point()) {
      auto large = large_.lock();
      ResizableBuckets* table = large->tables.front();
      if (!table || table->shrunk_in_round_ >= round) return;
      if (table->take_shrinking_step()) continue;
      table->shrunk_in_round_ = large->round;
      large->tables.push_back(large->tables.pop_front());
    }
  }

  size_t bucket_count() const {
    Buckets* buckets = first_buckets();
    return buckets ? buckets->size() : 0;
  }

 protected:
  using Buckets = NameBuckets<Target, kSizes>;
  using Entry = Buckets::Entry;
  static constexpr u64 kEndOfHashes = Buckets::kEndOfHashes;

  ~ResizableBuckets() {
    if (is_listed_.load(relaxed)) large_.lock()->tables.remove(this);
    Buckets* buckets = buckets_.load(relaxed);
    if (!buckets) return;
    auto free = [](Entry& entry) { delete &entry; };
    Buckets* successor = buckets->successor.load(relaxed);
    all_parts([&](Buckets& part, size_t index, size_t end) {
      for (; (index = part.next_in_use(index, end)) < end; index++)
        part.for_each_in(index, index + 1, free);
      return true;
    });
    buckets->reclaim();
    if (successor) successor->reclaim();
  }

  // Null if the table is closed, or has never had an entry.
  // Acquire: pairs with start() and take_step(), so that the buckets are visible.
  Buckets* first_buckets() const { return buckets_.load(acquire); }
  // Acquire: pairs with move_below(). A reader that has met a cut is sure to be told so.
  static bool is_stale(const Buckets& buckets, u64 hash) {
    return hash < buckets.stale_below.load();
  }
  // Where the hash's entries are, unless they move again. It does not wait.
  static Buckets* successor_for(const Buckets& buckets, u64 hash) {
    // Acquire: pairs with move_below(), so that the successor's chains are visible.
    return hash < buckets.moved_below.load(acquire) ? buckets.successor.load(relaxed) : nullptr;
  }
  // Where to look after these.
  Buckets* look_again(const Buckets& buckets, u64 hash) const {
    if (Buckets* successor = successor_for(buckets, hash)) return successor;
    relax();
    return first_buckets();
  }

  // The buckets that hold the hash, and the index up to which they hold those after it.
  std::pair<Buckets*, size_t> part_from(u64 hash) const {
    Buckets* buckets = first_buckets();
    if (!buckets) return {};
    Buckets* successor = successor_for(*buckets, hash);
    if (!successor) return {buckets, buckets->size()};
    return {successor, successor->index_of(buckets->moved_below.load(acquire))};  // as above
  }

  // ENOENT if the table is closed.
  [[gnu::noinline]] Result<> start() {
    Holding resizing(resizing_);
    if (closed()) return Error(ENOENT);
    if (buckets_.load(relaxed)) return {};
    Buckets* buckets = TRY(Buckets::create(kFirstBits));
    AtExit discard([buckets] { delete buckets; });
    TRY(buckets->allocate_below(kEndOfHashes));
    discard.dismiss();
    buckets_.store(buckets, release);
    return {};
  }

  // For a writer that has just unlocked one of these buckets.
  void after_write(Buckets& buckets, unsigned more_bits) {
    if (more_bits || is_changing_size_.load(relaxed)) [[unlikely]]
      grow(buckets, more_bits);
  }

  // For one that has just removed a name. Nobody counts the entries, so a sample of the removals
  // look at their neighbours. That is how listing a table stays cheap as it empties.
  void after_removal(Buckets& buckets, u64 hash) {
    constexpr unsigned kRemovalsInSample = 32;
    if (buckets.bits() > kLastingBits && hash / 4 % kRemovalsInSample == 0) [[unlikely]]
      shrink_if_sparse(buckets, hash);
  }
  // Cores have met in a table that was smaller than this, so it should not shrink by itself.
  void keep_bits(unsigned bits) { kept_bits_.store(bits, relaxed); }

 private:
  static constexpr unsigned kFirstBits = 2, kMaxBits = 24;
  // Up to this size a table is quick to list, and is left for the directory's next use.
  static constexpr unsigned kLastingBits = 10;

  // Calls test(Buckets&, first, end) for the buckets that hold the entries, until that fails.
  bool all_parts(auto test) const {
    Buckets* buckets = first_buckets();
    if (!buckets) return true;
    u64 moved = buckets->moved_below.load(acquire);  // pairs with move_below()
    Buckets* successor = moved ? buckets->successor.load(relaxed) : nullptr;
    return (!successor || test(*successor, 0, successor->index_of(moved))) &&
           test(*buckets, buckets->index_of(moved), buckets->size());
  }

  // It may miss one that is moving.
  bool has_entry() const {
    return !all_parts([](Buckets& part, size_t index, size_t end) {
      for (; (index = part.next_in_use(index, end)) < end; index++) {
        if (part[index].head.load(relaxed)) return false;
      }
      return true;
    });
  }

  bool is_unused() const {
    return all_parts([](Buckets& part, size_t first, size_t end) {
      return part.next_in_use(first, end) == end;
    });
  }

  // Making every bucket stale keeps new writers out. It fails if it finds an entry, or a writer
  // that came earlier, which may be waiting for a second bucket.
  bool try_to_close() {
    Holding resizing(resizing_);
    if (Buckets* buckets = buckets_.load(relaxed)) {
      Buckets* successor = buckets->successor.load(relaxed);
      auto make_stale_below = [&](u64 old_end, u64 new_end) {
        buckets->stale_below.store(old_end);
        if (successor) successor->stale_below.store(new_end);
      };
      make_stale_below(kEndOfHashes, kEndOfHashes);
      if (!is_unused()) {
        make_stale_below(buckets->moved_below.load(relaxed), 0);
        return false;
      }
      buckets_.store(nullptr, release);
      buckets->retire();
      if (successor) successor->retire();
    }
    closed_.store(true, relaxed);
    return true;
  }

  // If memory is out, these leave the table as it is, and it still works.
  bool begin_change(Buckets& old, unsigned bits) {
    Buckets* successor = Buckets::create(bits).take();
    old.successor.store(successor, relaxed);
    is_changing_size_.store(successor, relaxed);
    survey_ = {};
    return successor;
  }

  bool take_step(Buckets& old) {
    Buckets& successor = *old.successor.load(relaxed);
    u64 width = old.first_hash_of(std::min(old.size(), size_t{1} << kSizes.step_bits));
    u64 end = old.moved_below.load(relaxed) + width;
    if (!successor.allocate_below(end)) return false;
    old.move_below(end);
    if (end < kEndOfHashes) return true;
    buckets_.store(&successor, release);
    is_changing_size_.store(false, relaxed);
    old.retire();
    return true;
  }

  // One writer at a time helps, and the others go on.
  [[gnu::noinline]] void grow(Buckets& seen, unsigned more_bits) {
    if (!more_bits && resizing_.held()) return;
    {
      Holding resizing(resizing_);
      Buckets* old = buckets_.load(relaxed);
      if (!old) return;
      if (!old->successor.load(relaxed)) {
        unsigned bits = old->bits() + more_bits;
        if (old != &seen || !more_bits || bits > kMaxBits || !begin_change(*old, bits)) return;
      }
      take_step(*old);
    }
    if (bucket_count() > Buckets::kSegment && !is_listed_.load(relaxed) &&
        !is_listed_.exchange(true))
      large_.lock()->tables.push_front(this);
  }

  // A segment can mislead, but the table would then only grow again.
  [[gnu::noinline]] void shrink_if_sparse(Buckets& seen, u64 hash) {
    unsigned bits = std::max({seen.bits() - 2, kLastingBits, unsigned{kept_bits_.load(relaxed)}});
    if (bits >= seen.bits() || is_changing_size_.load(relaxed) || !seen.is_sparse_around(hash))
      return;
    Holding resizing(resizing_);
    if (buckets_.load(relaxed) != &seen || seen.successor.load(relaxed)) return;
    if (bits >= fewest_bits_after(seen.bits()) && begin_change(seen, bits)) take_step(seen);
  }

  // First finds how small the table could be, and then makes it so. Returns whether to go on.
  bool take_shrinking_step() {
    Holding resizing(resizing_);
    Buckets* old = buckets_.load(relaxed);
    if (!old) return false;
    if (old->successor.load(relaxed)) return take_step(*old);

    size_t first = survey_.index;
    survey_.index = std::min(old->size(), first + (size_t{1} << kSizes.step_bits));
    unsigned bits = old->bits();
    unsigned fewest = std::max(survey_.bits, fewest_bits_after(bits));
    while (bits >= fewest + 2 && old->would_fit(first, survey_.index, bits - 2)) bits -= 2;
    survey_.bits = bits;
    if (bits == old->bits()) return survey_ = {}, false;
    return survey_.index < old->size() || begin_change(*old, bits);
  }

  // A step must fill whole buckets of the successor, and whole segments if it has marks.
  static unsigned fewest_bits_after(unsigned bits) {
    unsigned most_lost = kSizes.step_bits;
    if (bits > kSizes.unmarked_bits) most_lost -= kSizes.segment_bits;
    return std::max(bits, kFirstBits + most_lost) - most_lost;
  }

  std::atomic<Buckets*> buckets_ = nullptr;
  // It is held to replace the buckets, to give them a successor and to take a step.
  SpinLock resizing_;
  std::atomic<bool> is_changing_size_ = false, is_listed_ = false, closed_ = false;
  std::atomic<u8> kept_bits_ = 0;
  struct {
    u32 index = 0;  // the buckets before this would fit in a table of
    u32 bits = 0;   // this size
  } survey_;
  u64 shrunk_in_round_ = 0;
  ListLink<ResizableBuckets> link_;

  // The tables that have ever taken more than a page.
  struct Large {
    List<ResizableBuckets, &ResizableBuckets::link_> tables;
    u64 round = 0;
  };
  alignas(kCacheLine) static inline Guarded<Large> large_;
};
