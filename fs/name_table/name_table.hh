// A directory's entries: a hash table in which calls on different names share no cache line.
//
// Each bucket has a line and a lock of its own. Readers take no lock. A writer looks first, and
// then commits with what it expects to find; EAGAIN tells it to look again.
//
// Entries are in hash order at every size, so a hash is a cursor that survives a change of size.
//
// Size. A table is replaced by a larger one when a chain gets long, when cores keep taking turns
// at different names in a bucket, and when a name keeps coming and going beside another, whose
// readers it disturbs. It is replaced by a smaller one when memory is wanted. Either is done with
// every bucket locked. Cutting a chain can hide an entry from a reader but never invent one, so
// only a reader that misses has to check that its table is still current.
//
// Lock order: large_, resize_lock_, then buckets by table address and hash.
#pragma once

#include "fs/name_table/name_buckets.hh"
#include "kernel/lib/list.hh"

template <class Target>
class NameTable : Pinned {
 public:
  // A name in a table, and what the caller last saw under it: null for nothing.
  struct Expected {
    NameTable& table;
    const Name& name;
    Target* target;
  };

  NameTable() = default;
  ~NameTable() {
    if (is_listed_.load(relaxed)) large_.lock()->remove(this);
    Buckets* buckets = buckets_.load(relaxed);
    if (buckets) buckets->all_of([](Entry& entry) { return delete &entry, true; });
    delete buckets;
  }

  Target* find(const Name& name) const {
    Entry* entry = find_entry(name);
    return entry ? entry->target.load(acquire) : nullptr;
  }
  // Unlike find(), it does not read what the name stands for.
  bool contains(const Name& name) const { return find_entry(name); }

  // Whether a name with this hash stands for the target. It never waits, and says no if in doubt.
  bool surely_holds(u64 hash, const Target& target) const {
    Buckets* buckets = buckets_.load(acquire);
    Entry* entry = buckets ? buckets->of(hash).head.load(acquire) : nullptr;
    for (; entry; entry = entry->next.load(acquire)) {
      if (entry->hash == hash && entry->target.load(acquire) == &target) break;
    }
    return entry && !entry->unsettled.load(acquire);
  }

  // Whether both were so at one moment during this call. It writes nothing.
  static bool held_together(Expected one, Expected other) {
    Entry* entry = one.table.find_entry(one.name);
    if (!entry) return false;
    u32 retargets = entry->retargets.load(acquire);
    auto is_unchanged = [&] {
      return entry->target.load(acquire) == one.target &&
             entry->retargets.load(acquire) == retargets;
    };
    return is_unchanged() && other.table.find(other.name) == other.target &&
           one.table.find_entry(one.name) == entry && is_unchanged();
  }

  // Calls visit(hash, name, Target&) in hash order, from `from` on, until it returns false. An
  // entry that is there throughout is visited exactly once.
  void for_each(u64 from, auto visit) const {
    while (from >> Name::kHashBits == 0) {
      Buckets* buckets = buckets_.load(acquire);
      if (!buckets) return;
      size_t index = from >> buckets->shift;
      Entry* entry = (*buckets)[index].head.load(acquire);
      for (; entry; entry = entry->next.load(acquire)) {
        if (entry->hash < from) continue;
        if (entry->unsettled.load(acquire)) break;  // it may stay, if it is being exchanged
        if (!visit(entry->hash, entry->name(), *entry->target.load(acquire))) return;
        from = entry->hash + 1;
      }
      if (entry || buckets->superseded.load(acquire)) {
        relax();
      } else {
        from = std::max(from, u64{index + 1} << buckets->shift);
      }
    }
  }

  // EEXIST, ENOMEM, or ENOENT if the table is closed.
  Result<> insert(const Name& name, Target& target) {
    return with_vacancy(name, target, [](Position& position, Entry& entry) {
      position.link_in(entry);
      return Result<>();
    });
  }

  // The same, but the name appears only if condition() succeeds, and as if at that moment. Readers
  // of the name wait for the condition, so it must not wait for any name.
  Result<> insert_if(const Name& name, Target& target, auto condition) {
    return with_vacancy(name, target, [&](Position& position, Entry& entry) {
      entry.unsettled.store(true, relaxed);
      position.link_in(entry);
      entry.unsettled.exchange(true);  // a fence: readers see the entry before the condition looks
      Result<> met = condition();
      met ? entry.unsettled.store(false, release) : position.link_out();
      return met;
    });
  }

  Result<> remove(const Name& name, const Target& expected) {
    Position position = TRY(lock(name));
    AtExit unlock([&] { unlock_and_tune(position); });
    if (position.target() != &expected) return Error(EAGAIN);
    position.link_out();
    return {};
  }

  // Gives the target of `from` the name of `to`, in one step for every observer. What `to` stood
  // for is displaced, or takes the other name. The names differ, or the tables do.
  enum class Displaced : u8 { kDropped, kExchanged };
  static Result<> move(Expected from, Expected to, Displaced displaced) {
    if (!from.target) return Error(ENOENT);
    Entry* entry = to.target ? nullptr : TRY(Entry::create(to.name, *from.target));
    AtExit discard([entry] { delete entry; });
    LockedPair pair;
    TRY(pair.lock(from, to));
    auto& [source, destination] = pair.positions;
    if (source.target() != from.target || destination.target() != to.target) return Error(EAGAIN);

    // Until the move is complete, a reader of the old name waits.
    source.entry->unsettled.store(true);
    if (entry) {
      discard.dismiss();
      destination.link_in(*entry);
      if (source.bucket == destination.bucket) source.seek(from.name);
    } else {
      destination.entry->retarget(from.target);
    }
    if (displaced == Displaced::kExchanged) {
      source.entry->retarget(to.target);
      source.entry->unsettled.store(false, release);
    } else {
      source.link_out();
    }
    return {};
  }

  // If there is no entry, makes sure that there never is one again.
  bool close_if_empty() {
    Buckets* buckets = buckets_.load(acquire);
    if (buckets && !buckets->empty()) return false;
    Holding resizing(resize_lock_);
    if ((buckets = buckets_.load(relaxed))) {
      Holding all(*buckets);
      if (!buckets->empty()) return false;
      buckets->superseded.store(true);
      buckets_.store(nullptr, release);
      buckets->retire();
    }
    closed_.store(true, relaxed);
    return true;
  }
  bool closed() const { return closed_.load(relaxed); }

  // Gives back the buckets that large tables no longer need.
  static void shrink_all() {
    auto tables = large_.lock();
    for (NameTable& table : *tables) table.shrink();
  }

  size_t bucket_count() const {
    Buckets* buckets = buckets_.load(acquire);
    return buckets ? buckets->size() : 0;
  }

 private:
  using Buckets = NameBuckets<Target>;
  using Bucket = Buckets::Bucket;
  using Entry = Buckets::Entry;
  using Position = Buckets::Position;

  class LockedPair : Pinned {
   public:
    Result<> lock(const Expected& a, const Expected& b) {
      bool swapped = &a.table == &b.table ? b.name.hash() < a.name.hash() : &b.table < &a.table;
      const Expected& low = swapped ? b : a;
      const Expected& high = swapped ? a : b;
      if (!high.table.buckets_.load(relaxed)) TRY(high.table.start());
      tables_ = {&a.table, &b.table};

      Position& first = positions[swapped] = TRY(low.table.lock(low.name));
      Position& second = positions[!swapped];
      if (&a.table == &b.table && &first.buckets->of(high.name.hash()) == first.bucket) {
        second = first;
        second.seek(high.name);
      } else {
        second = TRY(high.table.template lock<false>(high.name));
      }
      return {};
    }
    ~LockedPair() {
      auto& [a, b] = positions;
      unsigned a_growth = a.bucket && a.bucket != b.bucket ? unlock(a) : 0;
      if (b.bucket) tables_[1]->unlock_and_tune(b);
      if (a_growth) tables_[0]->grow(*a.buckets, a_growth);
    }

    std::array<Position, 2> positions;

   private:
    std::array<NameTable*, 2> tables_{};
  };

  static constexpr unsigned kFirstBits = 2, kMaxBits = 24;
  // Contention grows a table only so far.
  static constexpr size_t kBucketsPerCore = 1024, kMaxBucketsForContention = 16384;
  static constexpr unsigned kHandoffLimit = 8;
  static constexpr Nanoseconds kHandoffWindow = 250 * kMillisecond;

  Entry* find_entry(const Name& name) const {
    for (;; relax()) {
      Buckets* buckets = buckets_.load(acquire);
      if (!buckets) return nullptr;
      Entry* entry = buckets->of(name.hash()).head.load(acquire);
      while (entry && !entry->is(name)) entry = entry->next.load(acquire);
      if (!(entry ? entry->unsettled : buckets->superseded).load(acquire)) return entry;
    }
  }

  template <bool kMayStart = true>
  Result<Position> lock(const Name& name) {
    for (;;) {
      Buckets* buckets = buckets_.load(acquire);
      if (!buckets) [[unlikely]] {
        if (!kMayStart) return Error(ENOENT);
        TRY(start());
        continue;
      }
      Position position = {buckets, &buckets->of(name.hash())};
      position.bucket->lock.lock();
      if (!buckets->superseded.load(relaxed)) [[likely]] {
        position.seek(name);
        return position;
      }
      position.bucket->lock.unlock();
    }
  }

  // Calls place(Position&, Entry&), which takes over the entry, if the name is free.
  Result<> with_vacancy(const Name& name, Target& target, auto place) {
    Entry* entry = TRY(Entry::create(name, target));
    AtExit discard([entry] { delete entry; });
    Position position = TRY(lock(name));
    AtExit unlock([&] { unlock_and_tune(position); });
    if (position.entry) return Error(EEXIST);
    discard.dismiss();
    return place(position, *entry);
  }

  // Returns by how many bits the table should grow.
  static unsigned unlock(const Position& position) {
    Bucket& bucket = *position.bucket;
    unsigned bits = position.buckets->bits();
    unsigned growth = bucket.length > Buckets::longest_chain(bits) ? 1 + (bits < 6) : 0;
    if (bucket.last_writer != this_core() && note_handoff(bucket, position.hash, bits)) growth = 2;
    bucket.lock.unlock();
    return growth;
  }
  void unlock_and_tune(const Position& position) {
    if (unsigned growth = unlock(position)) [[unlikely]]
      grow(*position.buckets, growth);
  }

  // No size helps cores that want the same name.
  [[gnu::noinline]] static bool note_handoff(Bucket& bucket, u64 hash, unsigned bits) {
    bool has_readers = std::exchange(bucket.last_writer, this_core()) == kMaxCores;
    if (std::exchange(bucket.handed_for, hash) == hash && !has_readers) return false;
    Nanoseconds now = coarse_now();
    bucket.handoffs = now - bucket.last_handoff < kHandoffWindow ? bucket.handoffs + 1 : 1;
    bucket.last_handoff = now;
    size_t most = std::min(kBucketsPerCore * core_count(), kMaxBucketsForContention);
    return bucket.handoffs >= kHandoffLimit && size_t{1} << bits < most && !memory_is_short();
  }

  [[gnu::noinline]] Result<> start() {
    Holding resizing(resize_lock_);
    if (closed()) return Error(ENOENT);
    if (buckets_.load(relaxed)) return {};
    buckets_.store(TRY(or_no_memory(Buckets::create(kFirstBits))), release);
    return {};
  }

  // If memory is out, the table stays as it is.
  void resize(Buckets& old, unsigned bits) {
    Holding resizing(resize_lock_);
    if (old.superseded.load(relaxed) || bits > kMaxBits) return;
    Buckets* resized = Buckets::create(bits);
    if (!resized) return;

    Holding all(old);
    old.superseded.store(true);
    resized->take_over(old);
    buckets_.store(resized, release);
    old.retire();
  }

  [[gnu::noinline]] void grow(Buckets& old, unsigned more_bits) {
    resize(old, old.bits() + more_bits);
    if (bucket_count() <= Buckets::kSegment || is_listed_.exchange(true)) return;
    large_.lock()->push_back(this);
  }

  [[gnu::noinline]] void shrink() {
    Buckets* old = buckets_.load(acquire);
    if (!old) return;
    unsigned bits = old->bits();
    while (bits >= kFirstBits + 2 && old->would_fit(bits - 2)) bits -= 2;
    if (bits < old->bits()) resize(*old, bits);
  }

  std::atomic<Buckets*> buckets_ = nullptr;
  SpinLock resize_lock_;
  std::atomic<bool> is_listed_ = false, closed_ = false;
  ListLink<NameTable> link_;

  // The tables that have ever taken more than a page.
  alignas(kCacheLine) static inline Guarded<List<NameTable, &NameTable::link_>> large_;
};
