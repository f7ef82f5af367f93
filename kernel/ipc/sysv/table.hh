// The System V objects of one kind, by identifier and by key. Finding one takes no lock.
//
// An identifier names a slot. Each core fills slots in cache lines of its own first, and claims
// them by compare-and-swap. Keys are in a hash table with a lock for each bucket. So cores that
// create and remove different objects do not meet.
#pragma once

#include "kernel/ipc/sysv/object.hh"
#include "kernel/namespaces/ipc.hh"

// The untyped part of IpcTable.
class IpcDirectory {
 public:
  static constexpr int kCapacity = kMostIpcObjects;

  // Frees the key. False if the object was removed already.
  bool mark_removed(IpcObject& object);
  // Frees the identifier, unless that has been done.
  void erase(IpcObject& object);

 protected:
  // `first_free` is the place, in each core's order of the slots, where its next search starts.
  // `holder` is what it is a part of, unless it lasts for ever.
  constexpr IpcDirectory(PerCore<unsigned>& first_free, Refcounted* holder)
      : first_free_(first_free), holder_(holder) {}

  struct alignas(kCacheLine) Bucket {
    SpinLock lock;  // which readers of the chain do not take
    std::atomic<IpcObject*> first = nullptr;
  };
  Bucket& bucket_for(int key) { return buckets_[hash_word(key, kBucketBits)]; }

  // Acquire: pairs with insert().
  IpcObject* at(unsigned index) const { return object_in(slot(index).load(acquire)); }
  IpcObject* with_id(int id) const;
  IpcObject* with_key(int key);
  // Unless the key is private, the caller holds its bucket.
  Result<int> insert(IpcObject& object, const Credentials& caller, int key, int flags);

 private:
  static constexpr unsigned kBucketBits = 9;
  static constexpr unsigned kSlotsInLine = kCacheLine / sizeof(u64);
  static constexpr unsigned kLines = kCapacity / kSlotsInLine;
  static constexpr unsigned kGenerations = 1 << 16;

  // A free slot holds the generation of its next identifier.
  static IpcObject* object_in(u64 word) {
    return word < kGenerations ? nullptr : reinterpret_cast<IpcObject*>(word);
  }
  // Neighbouring indices are in different lines.
  std::atomic<u64>& slot(unsigned index) const {
    return slots_[index % kLines * kSlotsInLine + index / kLines];
  }
  static unsigned lines_per_core();
  static unsigned index_at(unsigned place);
  static unsigned place_of(unsigned index);

  PerCore<unsigned>& first_free_;
  Refcounted* holder_;
  alignas(kCacheLine) mutable std::array<std::atomic<u64>, kCapacity> slots_{};
  std::array<Bucket, 1 << kBucketBits> buckets_{};
};

// The table has a reference to each object until it is removed.
template <std::derived_from<IpcObject> T>
class IpcTable : public IpcDirectory {
 public:
  constexpr IpcTable(PerCore<unsigned>& first_free, Refcounted* holder)
      : IpcDirectory(first_free, holder) {}

  // semget, shmget and msgget. `size` is the least that an existing object must have.
  Result<int> get(const Credentials& caller, int key, int flags, size_t size) {
    if (key == IPC_PRIVATE) return create(caller, key, flags, size);
    IpcObject* found = with_key(key);
    if (!found) {
      if (!(flags & IPC_CREAT)) return Error(ENOENT);
      Holding holding(bucket_for(key).lock);
      if (found = with_key(key); !found) return create(caller, key, flags, size);
    }
    if ((flags & IPC_CREAT) && (flags & IPC_EXCL)) return Error(EEXIST);
    if (static_cast<T*>(found)->size() < size) return Error(EINVAL);
    TRY(found->check_access(caller, (flags >> 6 | flags >> 3 | flags) & 7));
    return found->id();
  }

  Result<Borrowed<T>> find(int id) const {
    IpcObject* object = with_id(id);
    if (!object) return Error(EINVAL);
    return Borrowed(static_cast<T*>(object));
  }

  // For a call that may sleep.
  Result<Ref<T>> acquire_for(const Credentials& caller, int id, u32 access) const {
    Ref<T> object = Ref<T>::upgrade(TRY(find(id)));
    if (!object) return Error(EINVAL);
    TRY(object->check_access(caller, access));
    return object;
  }

  // IPC_RMID.
  Result<> remove(const Credentials& caller, T& object) {
    TRY(object.check_owner(caller));
    discard(object);
    return {};
  }
  void discard(T& object) {
    if (!mark_removed(object)) return;
    object.after_removal();
    object.unref();
  }

  // SHM_STAT and its kin, by which `ipcs` lists objects. Returns the identifier.
  template <class Status>
  Result<long> report_at(int index, const Credentials& caller, u32 access,
                         UserInOut<Status> status) const {
    auto object = Ref<T>::upgrade(static_cast<T*>(index < 0 ? nullptr : at(index % kCapacity)));
    if (!object || object->is_gone()) return Error(EINVAL);
    TRY(object->check_access(caller, access));
    TRY(status.store(object->status()));
    return object->id();
  }

  // IPC_INFO and its kin. Calls count(T&) to complete `summary`, and returns the highest index.
  template <class Summary>
  Result<long> summarize(Summary& summary, u64 address, auto count) const {
    int highest = 0;
    for_each([&](T& object) {
      if (object.is_gone()) return;
      highest = object.id() % kCapacity;
      count(object);
    });
    TRY(UserOut<Summary>(address).store(summary));
    return highest;
  }

  // With a safe point after each.
  void for_each(auto visit) const {
    for (unsigned index = 0; index < kCapacity; index++) {
      Ref<T> object = Ref<T>::upgrade(static_cast<T*>(at(index)));
      if (object) visit(*object), yield_point();
    }
  }

 private:
  Result<int> create(const Credentials& caller, int key, int flags, size_t size) {
    Ref<T> object = TRY(T::create(size, flags));
    int id = TRY(T::kLimits.are_lowered() ? insert_within_limits(*object, caller, key, flags)
                                          : insert(*object, caller, key, flags));
    static_cast<void>(object.leak());
    return id;
  }

  // Nothing counts the objects, so this goes through them all.
  [[gnu::noinline]] Result<int> insert_within_limits(T& added, const Credentials& caller, int key,
                                                     int flags) {
    Holding alone(counting_);
    i64 count = 1, total = added.charged_size();
    for (unsigned index = 0; index < kCapacity; index++) {
      auto* object = static_cast<T*>(at(index));
      if (object && !object->is_gone()) count++, total += object->charged_size();
    }
    if (count > T::kLimits.objects.get() || total > T::kLimits.total_size.get())
      return Error(ENOSPC);
    return insert(added, caller, key, flags);
  }

  SpinLock counting_;
};

// The tables of one kind: one for each IPC namespace. They share `first_free`, which is only a
// hint.
template <class T, IpcNamespace::Slot kSlot, PerCore<unsigned>& first_free>
class IpcTables {
 public:
  // The calling task's.
  Result<IpcTable<T>*> own() {
    IpcNamespace* inner = IpcNamespace::of(current_caller().credentials());
    if (!inner) [[likely]]
      return &first_;
    return &TRY(inner->part<Part>(kSlot))->table;
  }

 private:
  struct Part final : IpcNamespace::Part {
    [[gnu::noinline]] static Result<Ref<Part>> create() { return make_ref<Part>(); }
    static void* operator new(size_t size) noexcept { return allocate_bytes(size); }
    static void operator delete(void* part) { free_object(part); }
    void run() override {
      table.for_each([this](T& object) { table.discard(object); });
      unref();
    }

    IpcTable<T> table{first_free, this};
  };

  IpcTable<T> first_{first_free, nullptr};
};
