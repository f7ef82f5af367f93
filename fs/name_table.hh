// A directory's entries: a hash table in which calls on different names share no cache line.
//
// Each bucket has a line and a lock of its own. Readers take no lock. A writer looks first, and
// then commits with what it expects to find; EAGAIN tells it to look again.
//
// Order. A bucket is chosen by the hash's top bits and its chain is sorted, so the whole table is
// in hash order whatever its size. A hash is therefore a cursor that survives growth.
//
// Growth. A table is replaced by a larger one when a chain gets long, when cores keep taking turns
// in a bucket, and when a name keeps coming and going beside another, whose readers it disturbs.
// No entry moves: with every bucket locked, the chains are cut into shorter ones. A cut can hide an
// entry from a reader but never invent one, so only a reader that misses has to check that its
// table is still current.
//
// Lock order: resize_lock_, then buckets by table address and hash.
#pragma once

#include "fs/name.hh"
#include "kernel/mem/page.hh"
#include "kernel/mem/slab.hh"
#include "kernel/sync/epoch.hh"
#include "kernel/sync/spinlock.hh"
#include "kernel/time/clock.hh"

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
    Buckets* buckets = buckets_.load(relaxed);
    for (size_t i = 0; buckets && i < buckets->size(); i++) {
      for (Entry* entry = (*buckets)[i].head.load(relaxed); entry;) {
        delete std::exchange(entry, entry->next.load(relaxed));
      }
    }
    delete buckets;
  }

  Target* find(const Name& name) const {
    Entry* entry = find_entry(name);
    return entry ? entry->target.load(acquire) : nullptr;
  }
  // Unlike find(), it does not read what the name stands for.
  bool contains(const Name& name) const { return find_entry(name); }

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
    Entry* entry = TRY(Entry::create(name, target));
    AtExit discard([entry] { delete entry; });
    Position position = TRY(lock(name));
    AtExit unlock([&] { unlock_and_tune(position); });
    if (position.entry) return Error(EEXIST);
    position.link_in(*entry);
    discard.dismiss();
    return {};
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
      destination.entry->target.store(from.target, release);
    }
    if (displaced == Displaced::kExchanged) {
      source.entry->target.store(to.target, release);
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

  size_t bucket_count() const {
    Buckets* buckets = buckets_.load(acquire);
    return buckets ? buckets->size() : 0;
  }

 private:
  // The name follows it in memory.
  struct Entry final : Retirable {
    static Result<Entry*> create(const Name& name, Target& target) {
      void* memory =
          TRY(or_no_memory(allocate_bytes(sizeof(Entry) + name.stored_words() * sizeof(u64))));
      return ::new (memory) Entry(name, target);
    }
    Entry(const Name& name, Target& target)
        : hash(name.hash()), target(&target), length(name.text().size()) {
      name.store(words());
    }
    ~Entry() override = default;
    static void operator delete(void* memory) { free_object(memory); }

    u64* words() { return reinterpret_cast<u64*>(this + 1); }
    std::string_view name() { return {reinterpret_cast<char*>(words()), length}; }
    bool is(const Name& name) {
      return hash == name.hash() && length == name.text().size() && name.is_stored_in(words());
    }

    std::atomic<Entry*> next = nullptr;
    const u64 hash;
    std::atomic<Target*> target;
    std::atomic<bool> unsettled = false;
    const u8 length;
  };

  struct alignas(kCacheLine) Bucket {
    std::atomic<Entry*> head = nullptr;
    SpinLock lock;
    u32 length = 0;
    u32 last_writer = 0;
    u64 last_removed = 0;  // the hash of the last name to leave others behind
    u32 handoffs = 0;      // from core to core, in quick succession
    Nanoseconds last_handoff = 0;
  };

  // 2^bits buckets, in segments of up to a page.
  class Buckets final : public Retirable, public SlabAllocated<Buckets> {
   public:
    static Buckets* create(unsigned bits) {
      auto* buckets = new Buckets(bits);
      if (buckets && !buckets->allocate()) delete std::exchange(buckets, nullptr);
      return buckets;
    }
    ~Buckets() override = default;

    unsigned bits() const { return Name::kHashBits - shift; }
    size_t size() const { return size_t{1} << bits(); }
    Bucket& operator[](size_t index) const { return segments_[index / kSegment][index % kSegment]; }
    Bucket& of(u64 hash) const { return (*this)[hash >> shift]; }

    bool empty() const {
      for (size_t i = 0; i < size(); i++) {
        if ((*this)[i].head.load(acquire)) return false;
      }
      return true;
    }
    void lock() {
      for (size_t i = 0; i < size(); i++) (*this)[i].lock.lock();
    }
    void unlock() {
      for (size_t i = 0; i < size(); i++) (*this)[i].lock.unlock();
    }

    const unsigned shift;
    std::atomic<bool> superseded = false;

   private:
    static constexpr size_t kSegment = kPageSize / sizeof(Bucket);
    explicit Buckets(unsigned bits) : shift(Name::kHashBits - bits) {}

    Result<> allocate() {
      segments_ = TRY(HeapArray<HeapArray<Bucket>>::create((size() + kSegment - 1) / kSegment));
      for (auto& segment : segments_) {
        segment = TRY(HeapArray<Bucket>::create(std::min(size(), kSegment)));
      }
      return {};
    }

    HeapArray<HeapArray<Bucket>> segments_;
  };

  // Where a name is, or would go, in a locked bucket.
  struct Position {
    Buckets* buckets = nullptr;
    Bucket* bucket = nullptr;
    std::atomic<Entry*>* link = nullptr;
    Entry* entry = nullptr;

    void seek(const Name& name) {
      for (link = &bucket->head; (entry = link->load(relaxed)); link = &entry->next) {
        if (entry->hash > name.hash()) break;
        if (entry->is(name)) return;
      }
      entry = nullptr;
    }
    Target* target() const { return entry ? entry->target.load(relaxed) : nullptr; }

    void link_in(Entry& added) {
      added.next.store(link->load(relaxed), relaxed);
      link->store(&added, release);  // pairs with find_entry() and for_each()
      bucket->length++;
    }
    void link_out() {
      link->store(entry->next.load(relaxed), release);
      if (--bucket->length > 0) note_neighbours();
      entry->retire();
    }
    // Their readers leave no trace, so one is presumed to have had the line in between.
    void note_neighbours() {
      bool again = std::exchange(bucket->last_removed, entry->hash) == entry->hash;
      if (again && core_count() > 1) bucket->last_writer = kMaxCores;
    }
  };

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
  // Contention grows a table only so far, since no size helps cores that want the same name.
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

  // Returns by how many bits the table should grow.
  static unsigned unlock(const Position& position) {
    Bucket& bucket = *position.bucket;
    unsigned bits = position.buckets->bits();
    // The longest of many chains exceeds the mean by more.
    unsigned growth = bucket.length > 3 + bits / 2 ? 1 + (bits < 6) : 0;
    if (bucket.last_writer != this_core() && note_handoff(bucket, bits)) growth = 2;
    bucket.lock.unlock();
    return growth;
  }
  void unlock_and_tune(const Position& position) {
    if (unsigned growth = unlock(position)) [[unlikely]]
      grow(*position.buckets, growth);
  }

  [[gnu::noinline]] static bool note_handoff(Bucket& bucket, unsigned bits) {
    Nanoseconds now = coarse_now();
    bucket.handoffs = now - bucket.last_handoff < kHandoffWindow ? bucket.handoffs + 1 : 1;
    bucket.last_handoff = now;
    bucket.last_writer = this_core();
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
  [[gnu::noinline]] void grow(Buckets& old, unsigned more_bits) {
    Holding resizing(resize_lock_);
    if (old.superseded.load(relaxed) || old.bits() + more_bits > kMaxBits) return;
    Buckets* larger = Buckets::create(old.bits() + more_bits);
    if (!larger) return;

    Holding all(old);
    old.superseded.store(true);
    for (size_t i = 0; i < old.size(); i++) {
      Entry* previous = nullptr;
      for (Entry* entry = old[i].head.load(relaxed); entry; entry = entry->next.load(relaxed)) {
        Bucket& bucket = larger->of(entry->hash);
        if (bucket.length++ == 0) {
          bucket.head.store(entry, relaxed);
          // Release: a reader that meets the cut sees that its table is superseded.
          if (previous) previous->next.store(nullptr, release);
        }
        previous = entry;
      }
    }
    buckets_.store(larger, release);
    old.retire();
  }

  std::atomic<Buckets*> buckets_ = nullptr;
  SpinLock resize_lock_;
  std::atomic<bool> closed_ = false;
};
