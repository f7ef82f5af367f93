// An IPC namespace: System V objects and POSIX message queues of its own. Each of its parts is
// made when it is first used, by the code that defines it.
#pragma once

#include "fs/vfs/inode.hh"

class IpcNamespace final : public Namespace, public SlabAllocated<IpcNamespace> {
 public:
  enum Slot : u8 { kSemaphoreSets, kSegments, kMessageQueues, kPosixQueues, kSlots };

  // When the namespace has ended, a worker runs it, to remove what it holds and drop a reference.
  class Part : public Refcounted, public Work {
   protected:
    Part() : Refcounted(Mode::kScalable) {}
  };

  IpcNamespace() : Namespace(allocate_inode_number()) {}
  // Null for the first.
  static IpcNamespace* of(const Credentials& who) {
    return static_cast<IpcNamespace*>(who.namespaces[kIpc].get());
  }

  // T::create() makes it. The acquire pairs with the exchange.
  template <std::derived_from<Part> T>
  static Result<T*> made_once(std::atomic<Part*>& place) {
    Part* found = place.load(acquire);
    if (!found) {
      Ref<T> made = TRY(T::create());
      if (place.compare_exchange_strong(found, made.get())) found = made.leak();
    }
    return static_cast<T*>(found);
  }
  template <class T>
  Result<T*> part(Slot slot) {
    return made_once<T>(parts_[slot]);
  }

 private:
  void expire() override {
    for (Part* part : parts_) {
      if (part) part->queue();
    }
  }

  std::array<std::atomic<Part*>, kSlots> parts_{};
};
