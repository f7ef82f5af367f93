// Registered files and buffers. Finding one writes nothing.
#pragma once

#include "fs/vfs/file.hh"
#include "kernel/sched/mutex.hh"

class AddressSpace;

namespace uring {

class Ring;

// Its table counts a reference to it, and so does each request that uses it. When they have all
// gone, a resource that has a tag posts that to its ring. So no spin lock is held at an unref().
class Resource final : public Refcounted, public SlabAllocated<Resource> {
 public:
  // EBADF for a ring, which could otherwise keep itself open.
  static Result<Ref<Resource>> of_file(Ref<File> file);
  // A buffer is a range of the caller's addresses. Its pages are faulted in, and are not pinned.
  static Result<Ref<Resource>> of_buffer(AddressSpace& space, const iovec& bytes);

  Resource() : Refcounted(Mode::kEager) {}
  // EFAULT unless the bytes lie in the buffer.
  Result<IoBuffer> part(const AddressSpace& space, u64 address, size_t size) const {
    if (&space != space_ || address < start_ || address > end_ || size > end_ - address)
      return Error(EFAULT);
    return IoBuffer::of_user(address, size);
  }
  void set_tag(Ring& ring, u64 tag);

  File* file = nullptr;  // counted until this expires

 private:
  void expire() override;

  const AddressSpace* space_ = nullptr;  // only compared
  u64 start_ = 0, end_ = 0;
  u64 tag_ = 0;
  Ring* ring_ = nullptr;  // counted, if there is a tag
};

class ResourceTable : Pinned {
  struct Slots;

 public:
  // Null for an empty slot, or for none.
  Borrowed<Resource> find(u32 index) const {
    Slots* slots = slots_.load(acquire);
    return slots && index < slots->all.size() ? slots->at(index).load(acquire) : nullptr;
  }

  // The right to change the table. Making one is a safe point, as its longer methods are.
  class Editor : Pinned {
   public:
    explicit Editor(ResourceTable& table) : locked_(table.lock_), table_(table) {}

    bool exists() const { return slots(); }
    u32 size() const { return exists() ? slots()->all.size() : 0; }
    // It does not exist, and starts empty.
    Result<> create(u32 size);
    // ENXIO if it does not exist.
    Result<> destroy();
    // Gives what was there.
    Ref<Resource> replace(u32 index, Ref<Resource> resource);
    // Fills an empty slot of the range, and gives its index or ENFILE.
    Result<long> add(Ref<Resource> resource);
    // As an entry's `file_index` says: at that index less one, or with add().
    Result<long> install(u32 file_index, Ref<Resource> resource);
    Result<> set_range(u32 first, u32 count);

   private:
    Slots* slots() const { return table_.slots_.load(relaxed); }

    Holding<Mutex> locked_;
    ResourceTable& table_;
  };

 private:
  struct Slots final : Retirable, SlabAllocated<Slots> {
    std::atomic_ref<Resource*> at(u32 index) const { return std::atomic_ref(all[index]); }

    HeapArray<Resource*> all;          // counted
    u32 first = 0, end = 0, next = 0;  // the range for add(), and where it looks first
  };

  std::atomic<Slots*> slots_ = nullptr;
  Mutex lock_;
};

}  // namespace uring
