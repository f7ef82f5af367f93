// A directory's entries: a hash table in which calls on different names share no cache line.
//
// Each bucket has a line and a lock of its own, and a chain of entries in hash order. Readers take
// no lock and write nothing. A writer looks first, and then locks the bucket and commits with what
// it expects to find; EAGAIN tells it to look again. A removed entry is retired, so a reader that
// stands on it can go on.
//
// Entries are in hash order at every size, so a hash is a cursor that survives a change of size.
//
// Two names change in one step, for rename, because the entry of the old name is first marked as
// *unsettled*. A reader that finds such an entry waits until it has settled or gone. So nobody can
// see the new name and then the old one, or neither.
//
// The table grows when a chain gets long, when cores keep taking turns at different names in a
// bucket, and when a name keeps coming and going beside another, whose readers it disturbs. It
// shrinks when it is large and nearly empty, and when memory is wanted.
//
//   name_entry.hh          an entry
//   name_buckets.hh        the buckets, at one size
//   resizable_buckets.hh   changing the size, and closing the table
//   this file              finding and changing names, and when to grow
//
// Every acquire here pairs with the release that links, retargets or settles an entry.
#pragma once

#include "fs/name_table/resizable_buckets.hh"

template <class Target, NameTableSizes kSizes = NameTableSizes{}>
class NameTable : public ResizableBuckets<Target, kSizes> {
  using Base = ResizableBuckets<Target, kSizes>;
  using Base::first_buckets, Base::is_stale, Base::look_again, Base::successor_for;

 public:
  // A name in a table, and what the caller last saw under it: null for nothing.
  struct Expected {
    NameTable& table;
    const Name& name;
    Target* target;
  };

  Target* find(const Name& name) const {
    Entry* entry = find_entry(name);
    return entry ? entry->target.load(acquire) : nullptr;
  }
  // Unlike find(), it does not read what the name stands for.
  bool contains(const Name& name) const { return find_entry(name); }

  // Whether a name with this hash stands for the target. It never waits, and says no if in doubt.
  bool surely_holds(u64 hash, const Target& target) const {
    Buckets* buckets = first_buckets();
    if (Buckets* successor = buckets ? successor_for(*buckets, hash) : nullptr) buckets = successor;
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
    for_each_entry(from, [&](Entry& entry) {
      return visit(entry.hash, entry.name(), *entry.target.load(acquire));
    });
  }
  // The same, with visit(hash, Target&), but it waits for whoever has a bucket locked.
  void for_each_after_writers(u64 from, auto visit) const {
    for_each_entry<true>(
        from, [&](Entry& entry) { return visit(entry.hash, *entry.target.load(acquire)); });
  }
  // It does not read what the name stands for.
  bool has_any_name() const {
    bool found = false;
    for_each_entry(0, [&](Entry&) { return !(found = true); });
    return found;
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

  // The name stays, and stands for something else. False if it did not stand for what was expected.
  bool retarget(const Name& name, const Target& expected, Target& target) {
    Result<Position> position = lock<false>(name);
    if (!position) return false;
    bool is_as_expected = position->target() == &expected;
    if (is_as_expected) position->entry->retarget(&target);
    position->bucket->lock.unlock();
    return is_as_expected;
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

 private:
  using Buckets = Base::Buckets;
  using Bucket = Buckets::Bucket;
  using Entry = Buckets::Entry;
  using Position = Buckets::Position;

  class LockedPair : Pinned {
   public:
    Result<> lock(const Expected& a, const Expected& b) {
      bool swapped = &a.table == &b.table ? b.name.hash() < a.name.hash() : &b.table < &a.table;
      tables_ = {&a.table, &b.table};
      auto& [of_a, of_b] = positions;
      return swapped ? lock_in_order(b, of_b, a, of_a) : lock_in_order(a, of_a, b, of_b);
    }
    ~LockedPair() {
      auto& [a, b] = positions;
      bool is_apart = a.bucket && a.bucket != b.bucket;
      unsigned a_growth = is_apart ? tables_[0]->unlock(a) : 0;
      if (b.bucket) tables_[1]->unlock_and_tune(b);
      if (is_apart) tables_[0]->tune(a, a_growth);
    }

    std::array<Position, 2> positions;

   private:
    static Result<> lock_in_order(const Expected& low, Position& first, const Expected& high,
                                  Position& second) {
      if (!high.table.first_buckets()) TRY(high.table.start());
      first = TRY(low.table.lock(low.name));
      if (&low.table == &high.table &&
          first.buckets->index_of(high.name.hash()) == first.buckets->index_of(first.hash)) {
        second = first;
        second.seek(high.name);
      } else {
        second = TRY(high.table.template lock<false>(high.name));
      }
      return {};
    }

    std::array<NameTable*, 2> tables_{};
  };

  // Contention grows a table only so far.
  static constexpr size_t kBucketsPerCore = 1024, kMaxBucketsForContention = 16384;
  static constexpr unsigned kHandoffLimit = 8;
  static constexpr Nanoseconds kHandoffWindow = 250 * kMillisecond;

  template <bool kAwaitsWriters = false>
  void for_each_entry(u64 from, auto visit) const {
    while (from < Base::kEndOfHashes) {
      auto [buckets, end] = this->part_from(from);
      if (!buckets) return;
      for (size_t index = buckets->index_of(from); index < end;) {
        index = buckets->next_marked(index, end);
        size_t stop = std::min(end, round_up(index + 1, Buckets::kSegment));
        // A bucket that was passed as empty may only have been moved.
        const u64 start = from;
        auto is_current = [&] { return !is_stale(*buckets, start); };
        for (size_t each = index; kAwaitsWriters && each < stop; each++) {
          while ((*buckets)[each].lock.held()) relax();
        }
        Walk walk = index < stop
                        ? walk_chains({&(*buckets)[index], stop - index}, from, is_current, visit)
                    : is_current() ? Walk::kGoOn
                                   : Walk::kLookAgain;
        if (walk == Walk::kStop) return;
        if (walk == Walk::kLookAgain) {
          relax();
          break;
        }
        from = std::max(from, buckets->first_hash_of(index = stop));
      }
    }
  }

  // It leaves `from` just past the last entry that it has visited.
  enum class Walk : u8 { kGoOn, kLookAgain, kStop };
  static Walk walk_chains(std::span<Bucket> buckets, u64& from, auto is_current, auto& visit) {
    for (Bucket& bucket : buckets) {
      for (Entry* entry = bucket.head.load(acquire); entry; entry = entry->next.load(acquire)) {
        if (entry->hash < from) continue;
        // One that is unsettled may stay, if it is being exchanged.
        if (entry->unsettled.load(acquire) || !is_current()) return Walk::kLookAgain;
        if (!visit(*entry)) return Walk::kStop;
        from = entry->hash + 1;
      }
    }
    return is_current() ? Walk::kGoOn : Walk::kLookAgain;
  }

  Entry* find_entry(const Name& name) const {
    for (Buckets* buckets = first_buckets(); buckets; buckets = look_again(*buckets, name.hash())) {
      Entry* entry = buckets->of(name.hash()).head.load(acquire);
      while (entry && !entry->is(name)) entry = entry->next.load(acquire);
      if (!(entry ? entry->unsettled.load(acquire) : is_stale(*buckets, name.hash()))) return entry;
    }
    return nullptr;
  }

  template <bool kMayStart = true>
  Result<Position> lock(const Name& name) {
    for (Buckets* buckets = first_buckets();; buckets = look_again(*buckets, name.hash())) {
      while (!buckets) [[unlikely]] {
        if (!kMayStart) return Error(ENOENT);
        TRY(this->start());
        buckets = first_buckets();
      }
      if (is_stale(*buckets, name.hash())) continue;
      Position position = {buckets, &buckets->of(name.hash())};
      kSanitized ? lock_in_one_place(position.bucket->lock) : position.bucket->lock.lock();
      buckets->mark_in_use(name.hash());
      if (!is_stale(*buckets, name.hash())) [[likely]] {
        position.seek(name);
        return position;
      }
      position.bucket->lock.unlock();
    }
  }

  // The checker tells classes of lock apart by where they are taken. With inlined copies, it could
  // take a rename's two buckets for two classes, which another rename then seems to reverse.
  [[gnu::noinline]] static void lock_in_one_place(SpinLock& bucket) { bucket.lock(); }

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
  unsigned unlock(const Position& position) {
    Bucket& bucket = *position.bucket;
    bool is_calm = bucket.length <= Buckets::longest_chain(0) && bucket.last_writer == this_core();
    unsigned growth = is_calm ? 0 : growth_for(bucket, position.hash, position.buckets->bits());
    bucket.lock.unlock();
    return growth;
  }
  [[gnu::noinline]] unsigned growth_for(Bucket& bucket, u64 hash, unsigned bits) {
    if (bucket.last_writer != this_core() && note_handoff(bucket, hash, bits))
      return this->keep_bits(bits + 2), 2;
    return bucket.length > Buckets::longest_chain(bits) ? 1 + (bits < 6) : 0;
  }
  void unlock_and_tune(const Position& position) { tune(position, unlock(position)); }
  void tune(const Position& position, unsigned growth) {
    position.buckets->unmark_if_empty(position.hash);
    this->after_write(*position.buckets, growth);
    if (position.has_removed) this->after_removal(*position.buckets, position.hash);
  }

  // No size helps cores that want the same name.
  static bool note_handoff(Bucket& bucket, u64 hash, unsigned bits) {
    bool has_readers = std::exchange(bucket.last_writer, this_core()) == kMaxCores;
    if (std::exchange(bucket.handed_for, hash) == hash && !has_readers) return false;
    Nanoseconds now = coarse_now();
    bucket.handoffs = now - bucket.last_handoff < kHandoffWindow ? bucket.handoffs + 1 : 1;
    bucket.last_handoff = now;
    size_t most = std::min(kBucketsPerCore * core_count(), kMaxBucketsForContention);
    return bucket.handoffs >= kHandoffLimit && size_t{1} << bits < most && !memory_is_short();
  }
};
