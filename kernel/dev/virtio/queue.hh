// A split virtqueue (virtio 1.0, section 2.4): the driver offers chains of buffers, and takes them
// back, in any order, once the device has used them. Its user keeps calls apart.
#pragma once

#include "kernel/lib/result.hh"

namespace virtio {

// Physically contiguous memory, in the direct map.
struct Buffer {
  enum Direction : u8 { kToDevice, kFromDevice };
  const void* data;
  size_t size;
  Direction direction;
};

class Queue : Pinned {
 public:
  static constexpr unsigned kLargest = 256;

  struct Used {
    void* token;
    size_t bytes;  // what the device says that it wrote, which may be more than there was room for
  };

  // In descriptors, of which each buffer takes one.
  unsigned size() const { return size_; }
  unsigned room() const { return room_; }

  // There must be room, and the buffers that go to the device come first. It may not hear of them
  // until flush().
  void offer(std::span<const Buffer> chain, void* token);
  void offer(const Buffer& buffer, void* token) { offer(std::span(&buffer, 1), token); }
  void flush();

  bool has_used() const;
  std::optional<Used> take();
  // For a queue that was set up with interrupts. After turning them on, look with take() again.
  void want_interrupts(bool wanted);

 private:
  friend class Device;
  struct Rings;
  struct Addresses {
    u64 descriptors, offered, used;
  };
  // What the driver knows of a descriptor, kept where the device cannot change it.
  struct Note {
    void* token;
    u16 next;
    u16 chain_length;  // zero unless it heads a chain that the device has
  };

  Result<Addresses> create(u16 number, unsigned size, volatile u16* doorbell, bool interrupts,
                           bool has_event_index);

  Rings* rings_ = nullptr;
  volatile u16* doorbell_ = nullptr;
  u16 number_ = 0, size_ = 0, room_ = 0, first_free_ = 0;
  u16 offered_ = 0, taken_ = 0;
  bool has_event_index_ = false;
};

}  // namespace virtio
