// Ethernet cards.
//
// A card has one or more queues, each with a ring for either direction. It takes frames for its own
// address, broadcasts and all multicasts. With several queues, it spreads TCP and UDP over them as
// steering.hh says, and sends all else to the first.
#pragma once

#include "kernel/dev/net/frame.hh"
#include "kernel/dev/net/steering.hh"
#include "kernel/dev/pci/pci.hh"

using HardwareAddress = std::array<u8, 6>;

// Its user keeps the calls for one direction apart, but the two directions run at once.
class CardQueue : Pinned {
 public:
  // The next frame, which the caller takes over, or null. One that is damaged, or for which there
  // is no memory to refill the ring, has no bytes or is passed over.
  virtual Frame* receive() = 0;
  // After receive() has returned null. A frame that arrives from now on runs the
  // queue_interrupt_hooks on `core`. False if one has arrived already.
  virtual bool await_frames() = 0;

  // Takes the frame over, unless the ring is full. The card may not hear of it until flush().
  virtual bool transmit(Frame* frame) = 0;
  virtual void flush() = 0;

  unsigned core = 0;

 protected:
  ~CardQueue() = default;
};

class NetworkCard : Pinned {
 public:
  static constexpr unsigned kRingSize = 256;

  virtual bool has_link() = 0;
  virtual CardQueue& queue(unsigned number) = 0;

  HardwareAddress address{};
  unsigned queues = 1;          // no more than there are shards
  bool interrupts = false;      // if not, it must be polled
  bool adds_checksums = false;  // it obeys Frame::checksum_start

 protected:
  ~NetworkCard() = default;
};

struct CardDriver {
  const char* name;
  u16 vendor;
  std::span<const u16> devices;
  Result<NetworkCard*> (*start)(const pci::Function& function, steering::Plan plan);
};
extern const CardDriver kE1000Driver, kE1000eDriver, kVirtioDriver;

// Lists the cards in the log, and starts the one with this index. Null if that fails.
NetworkCard* start_card(unsigned index, steering::Plan plan);
// A card that is no device: see mirror.cc.
Result<NetworkCard*> start_mirror(steering::Plan plan);
