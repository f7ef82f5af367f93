// Ethernet cards. Their one user keeps calls apart.
//
// Frames are copied to and from buffers that the card keeps for good. It interrupts only when it
// has received one, and hears of new work only at flush().
#pragma once

#include "kernel/dev/pci/pci.hh"
#include "kernel/mem/slab.hh"

using HardwareAddress = std::array<u8, 6>;

class NetworkCard : Pinned {
 public:
  static constexpr unsigned kRingSize = 256;
  static constexpr size_t kBufferSize = 2048;

  virtual bool has_link() = 0;
  // A frame that arrives after this brings another interrupt.
  virtual void acknowledge() {}

  // The next frame, which lasts until the next call, and is empty if it was damaged.
  virtual std::optional<std::span<const u8>> receive() = 0;
  // Where to write the next frame, or null while all the buffers are in use.
  virtual u8* transmit_buffer() = 0;
  virtual void transmit(size_t size) = 0;
  virtual void flush() = 0;

  HardwareAddress address{};
  bool interrupts = false;  // if not, it must be polled

 protected:
  ~NetworkCard() = default;
};

using CardBuffers = std::array<std::array<u8, NetworkCard::kBufferSize>, NetworkCard::kRingSize>;

struct CardDriver {
  const char* name;
  u16 vendor;
  std::span<const u16> devices;
  Result<NetworkCard*> (*start)(const pci::Function& function, void (*on_interrupt)());
};
extern const CardDriver kE1000Driver, kE1000eDriver, kVirtioDriver;

// Lists the cards in the log, and starts the one with this index. Null if that fails.
NetworkCard* start_card(unsigned index, void (*on_interrupt)());
