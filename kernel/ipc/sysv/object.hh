// What System V's semaphore sets, shared memory segments and message queues have in common: keys,
// identifiers and permissions. Finding an object by its identifier takes no lock.
#pragma once

#include <linux/ipc.h>

#include "kernel/ipc/sysv/listing.hh"
#include "kernel/task/task.hh"
#include "vm/calls/user_memory.hh"

class IpcObject {
 public:
  static constexpr u32 kRead = 4, kWrite = 2, kExecute = 1;

  int id() const { return id_; }
  bool removed() const { return removed_.load(); }
  bool is_gone() const { return removed(); }
  Result<> check_access(const Credentials& caller, u32 access) const;
  Result<> check_owner(const Credentials& caller) const;
  // IPC_SET.
  Result<> change_owner(const Credentials& caller, const ipc64_perm& wanted);

  // The columns that all the files of /proc/sysvipc have.
  void print_name(TextSink& text, const ipc64_perm& shown) const;
  void print_owners(TextSink& text) const;

 protected:
  static long seconds_now() { return coarse_now() / kSecond; }

  ipc64_perm permissions_{};
  long change_time_ = seconds_now();

 private:
  friend class IpcDirectory;
  int id_ = -1;
  std::atomic<bool> removed_ = false;
};

// The untyped part of IpcTable.
class IpcDirectory {
 public:
  static constexpr int kCapacity = kMostIpcObjects;

  // One more than the highest index ever used.
  int extent() const { return extent_.load(relaxed); }
  // Frees the key. False if the object was removed already.
  bool mark_removed(IpcObject& object);
  // Frees the identifier.
  void erase(IpcObject& object);

 protected:
  IpcObject* at(int index) const { return slots_[index].load(acquire); }  // pairs with insert()
  IpcObject* with_id(int id) const;
  // The identifier of the key's object, or ENOENT if the flags permit, or ask for, a new one.
  Result<int> find_key(int key, int flags) const;
  Result<int> insert(IpcObject& object, const Credentials& caller, int key, int flags);

  SpinLock lock_;

 private:
  std::atomic<int> extent_ = 0;
  u16 generation_ = 0;
  alignas(kCacheLine) std::array<std::atomic<IpcObject*>, kCapacity> slots_{};
};

// The table has a reference to each object until it is removed.
template <std::derived_from<IpcObject> T>
class IpcTable : public IpcDirectory {
 public:
  // semget, shmget and msgget. `size` is the least that an existing object must have.
  Result<int> get(const Credentials& caller, int key, int flags, size_t size) {
    Holding holding(lock_);
    Result<int> existing = find_key(key, flags);
    if (existing) {
      T& object = *TRY(find(*existing));
      if (object.size() < size) return Error(EINVAL);
      TRY(object.check_access(caller, (flags >> 6 | flags >> 3 | flags) & 7));
    }
    if (existing.error() != ENOENT || (key != IPC_PRIVATE && !(flags & IPC_CREAT))) return existing;

    Ref<T> object = TRY(T::create(size, flags));
    int id = TRY(insert(*object, caller, key, flags));
    static_cast<void>(object.leak());
    return id;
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
    if (!mark_removed(object)) return {};
    object.after_removal();
    object.unref();
    return {};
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
    for_each_slowly([&](T& object) {
      if (object.is_gone()) return;
      highest = object.id() % kCapacity;
      count(object);
    });
    TRY(UserOut<Summary>(address).store(summary));
    return highest;
  }

  void for_each(auto visit) const {
    for (int index = 0; index < extent(); index++) {
      if (IpcObject* object = at(index)) visit(*static_cast<T*>(object));
    }
  }
  // With a safe point after each, for visits that may be long, or have safe points themselves.
  void for_each_slowly(auto visit) const {
    for_each([&](T& object) {
      if (Ref<T> held = Ref<T>::upgrade(&object)) visit(object);
      yield_point();
    });
  }
};
