#include "kernel/dev/virtio/queue.hh"

#define VIRTIO_RING_NO_LEGACY
#include <linux/virtio_ring.h>

#include "kernel/arch/cpu/layout.hh"
#include "kernel/dev/pci/dma.hh"

namespace virtio {

struct Queue::Rings {
  template <class Entry>
  struct alignas(kCacheLine) Ring {
    // With the event index: the other ring's entry that this ring's writer wants to hear of.
    std::atomic_ref<u16> event(unsigned size) {
      return std::atomic_ref(reinterpret_cast<u16&>(entries[size]));
    }

    std::atomic<u16> flags, count;
    std::array<Entry, kLargest + 1> entries;
  };
  std::array<vring_desc, kLargest> descriptors;
  Ring<u16> offered;
  Ring<vring_used_elem> used;
  alignas(kCacheLine) std::array<Note, kLargest> notes;
};

Result<Queue::Addresses> Queue::create(u16 number, unsigned size, volatile u16* doorbell,
                                       bool interrupts, bool has_event_index) {
  rings_ = TRY(allocate_for_device<Rings>());
  number_ = number;
  doorbell_ = doorbell;
  has_event_index_ = has_event_index;
  size_ = room_ = size;
  for (unsigned id = 0; id < size; id++) rings_->notes[id].next = id + 1;
  want_interrupts(interrupts);
  return Addresses{physical_address(&rings_->descriptors), physical_address(&rings_->offered),
                   physical_address(&rings_->used)};
}

// The stores come before take() looks.
void Queue::want_interrupts(bool wanted) {
  if (has_event_index_) return rings_->offered.event(size_).store(wanted ? taken_ : taken_ - 1);
  rings_->offered.flags.store(wanted ? 0 : VRING_AVAIL_F_NO_INTERRUPT);
}

// A chain is the first descriptors of the free list, and keeps their links.
void Queue::offer(std::span<const Buffer> chain, void* token) {
  ASSERT(!chain.empty() && chain.size() <= room_);
  u16 head = first_free_;
  for (const Buffer& buffer : chain) {
    u16 next = rings_->notes[first_free_].next;
    u16 flags = (buffer.direction == Buffer::kFromDevice ? VRING_DESC_F_WRITE : 0) |
                (&buffer == &chain.back() ? 0 : VRING_DESC_F_NEXT);
    rings_->descriptors[std::exchange(first_free_, next)] = {
        physical_address(buffer.data), static_cast<u32>(buffer.size), flags, next};
  }
  room_ -= chain.size();
  rings_->notes[head].token = token;
  rings_->notes[head].chain_length = chain.size();
  rings_->offered.entries[offered_++ & (size_ - 1)] = head;
}

void Queue::flush() {
  u16 before = rings_->offered.count.load(relaxed);
  if (offered_ == before) return;
  rings_->offered.count.store(offered_);  // before the device's wish is read
  if (has_event_index_ ? vring_need_event(rings_->used.event(size_), offered_, before)
                       : !(rings_->used.flags & VRING_USED_F_NO_NOTIFY)) {
    *doorbell_ = number_;
  }
}

// Acquire: the device writes the count after the entry and its buffers.
bool Queue::has_used() const { return taken_ != rings_->used.count.load(acquire); }

std::optional<Queue::Used> Queue::take() {
  if (!has_used()) return {};
  auto [head, bytes] = rings_->used.entries[taken_++ & (size_ - 1)];
  // A faulty device may name a chain that it does not have.
  if (head >= size_ || !rings_->notes[head].chain_length) return {};

  unsigned length = std::exchange(rings_->notes[head].chain_length, 0), last = head;
  for (unsigned count = 1; count < length; count++) last = rings_->notes[last].next;
  rings_->notes[last].next = std::exchange(first_free_, head);
  room_ += length;
  return Used{rings_->notes[head].token, bytes};
}

}  // namespace virtio
