// The storage of a NameTable, at one size. name_table.hh says who may touch it, and when.
//
// A bucket is chosen by the hash's top bits and its chain is sorted, so entries are in hash order
// whatever the size. Changing the size therefore moves no entry: it only cuts chains, or joins
// them.
#pragma once

#include "fs/name_table/name.hh"
#include "kernel/mem/page.hh"
#include "kernel/mem/slab.hh"
#include "kernel/sync/epoch.hh"
#include "kernel/sync/spinlock.hh"
#include "kernel/time/clock.hh"

// The name follows it in memory.
template <class Target>
struct NameEntry final : Retirable {
  static Result<NameEntry*> create(const Name& name, Target& target) {
    void* memory =
        TRY(or_no_memory(allocate_bytes(sizeof(NameEntry) + name.stored_words() * sizeof(u64))));
    return ::new (memory) NameEntry(name, target);
  }
  NameEntry(const Name& name, Target& target)
      : hash(name.hash()), target(&target), length(name.text().size()) {
    name.store(words());
  }
  ~NameEntry() override = default;
  static void operator delete(void* memory) { free_object(memory); }

  u64* words() { return reinterpret_cast<u64*>(this + 1); }
  std::string_view name() { return {reinterpret_cast<char*>(words()), length}; }
  bool is(const Name& name) {
    return hash == name.hash() && length == name.text().size() && name.is_stored_in(words());
  }
  void retarget(Target* other) {
    target.store(other, release);
    retargets.store(retargets.load(relaxed) + 1, release);
  }

  std::atomic<NameEntry*> next = nullptr;
  const u64 hash;
  std::atomic<Target*> target;
  std::atomic<u32> retargets = 0;
  std::atomic<bool> unsettled = false;  // readers wait, because it may yet go
  const u8 length;
};

// 2^bits buckets, in segments of up to a page.
template <class Target>
class NameBuckets final : public Retirable, public SlabAllocated<NameBuckets<Target>> {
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
  static constexpr size_t kSegment = kPageSize / sizeof(Bucket);

  // Where a name is, or would go, in a locked bucket.
  struct Position {
    NameBuckets* buckets = nullptr;
    Bucket* bucket = nullptr;
    std::atomic<Entry*>* link = nullptr;
    Entry* entry = nullptr;
    u64 hash = 0;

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
    }
    // Their readers leave no trace, so one is presumed to have had the line in between.
    void note_neighbours() {
      bool again = std::exchange(bucket->last_removed, entry->hash) == entry->hash;
      if (again && core_count() > 1) bucket->last_writer = kMaxCores;
    }
  };

  static NameBuckets* create(unsigned bits) {
    auto* buckets = new NameBuckets(bits);
    if (buckets && !buckets->allocate()) delete std::exchange(buckets, nullptr);
    return buckets;
  }
  ~NameBuckets() override = default;

  unsigned bits() const { return Name::kHashBits - shift; }
  size_t size() const { return size_t{1} << bits(); }
  Bucket& operator[](size_t index) const { return segments_[index / kSegment][index % kSegment]; }
  Bucket& of(u64 hash) const { return (*this)[hash >> shift]; }

  // Calls test(Entry&) in hash order until one fails. It may free the entry, or relink earlier
  // ones.
  bool all_of(auto test) const {
    for (size_t i = 0; i < size(); i++) {
      for (Entry* entry = (*this)[i].head.load(acquire); entry;) {
        if (!test(*std::exchange(entry, entry->next.load(acquire)))) return false;
      }
    }
    return true;
  }
  bool empty() const {
    return all_of([](Entry&) { return false; });
  }

  // The longest of many chains exceeds the mean by more.
  static unsigned longest_chain(unsigned bits) { return 3 + bits / 2; }
  bool would_fit(unsigned fewer_bits) const {
    u64 index = 0, length = 0;
    return all_of([&](Entry& entry) {
      u64 before = std::exchange(index, entry.hash >> (Name::kHashBits - fewer_bits));
      length = index == before ? length + 1 : 1;
      return length < longest_chain(fewer_bits);
    });
  }

  // Chains up the entries of `old`, which is locked and superseded.
  void take_over(const NameBuckets& old) {
    Entry* previous = nullptr;
    old.all_of([&](Entry& entry) {
      Bucket& bucket = of(entry.hash);
      bool is_first = bucket.length++ == 0;
      if (is_first) bucket.head.store(&entry, relaxed);
      // Release: a reader that meets a cut sees that its table is superseded.
      if (previous) previous->next.store(is_first ? nullptr : &entry, release);
      previous = &entry;
      return true;
    });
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
  explicit NameBuckets(unsigned bits) : shift(Name::kHashBits - bits) {}

  Result<> allocate() {
    segments_ = TRY(HeapArray<HeapArray<Bucket>>::create((size() + kSegment - 1) / kSegment));
    for (auto& segment : segments_) {
      segment = TRY(HeapArray<Bucket>::create(std::min(size(), kSegment)));
    }
    return {};
  }

  HeapArray<HeapArray<Bucket>> segments_;
};
