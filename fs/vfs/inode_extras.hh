// The parts of an inode that are made on first use. Each core lists those that it has made, so that
// /proc can find every lock.
#pragma once

#include "fs/vfs/inode.hh"
#include "fs/vfs/locks.hh"
#include "fs/vfs/xattrs.hh"
#include "kernel/sync/refcache.hh"

// What a higher layer keeps with an inode. It is retired when the inode is deleted.
class Annex : public Retirable {
 public:
  ~Annex() override = default;
  // It may take spin locks.
  virtual void inode_ended() {}
};

struct InodeExtras : SlabAllocated<InodeExtras> {
  enum AnnexSlot : u8 { kAudience, kLeases, kHandle, kAnnexSlots };
  struct Annexes : std::array<std::atomic<Annex*>, kAnnexSlots> {
    ~Annexes() {
      for (Annex* annex : *this) {
        if (annex) annex->inode_ended(), annex->retire();
      }
    }
  };

  explicit InodeExtras(Inode& inode);
  ~InodeExtras();
  // The next live inode on a core's list. The caller has a reference to `previous`, if there is
  // one.
  static Ref<Inode> next_inode(unsigned core, const Inode* previous);

  LockTable locks;
  alignas(kCacheLine) Xattrs xattrs;
  alignas(kCacheLine) Annexes annexes{};
  alignas(kCacheLine) ListLink<InodeExtras> link;

 private:
  Inode& inode_;
  const unsigned home_core_;
};

// T is an Annex that names its slot, T::kSlot. Acquire: pairs with make_annex().
template <class T>
T* find_annex(const Inode& inode) {
  InodeExtras* extras = inode.extras();
  return extras ? static_cast<T*>(extras->annexes[T::kSlot].load(acquire)) : nullptr;
}

template <class T>
Result<T*> make_annex(Inode& inode) {
  if (T* existing = find_annex<T>(inode)) return existing;
  std::atomic<Annex*>& slot = TRY(inode.make_extras())->annexes[T::kSlot];
  T* made = TRY(or_no_memory(new T(inode)));
  Annex* rival = nullptr;
  if (slot.compare_exchange_strong(rival, made)) return made;
  delete made;
  return static_cast<T*>(rival);
}

// The inode is marked kLeased, and is being opened with these flags. They may sleep.
inline HookList<Result<>(Inode&, int flags)> lease_break_hooks;
