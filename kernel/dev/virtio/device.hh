// A virtio 1.0 device on PCI. A driver starts one at boot, on one core, in this order:
//
//   Device device(function);
//   TRY(device.negotiate(needed, welcome));
//   device.route_interrupt(handler);
//   TRY(device.set_up(queue, 0, Interrupts::kOn));
//   device.start();
//
// Its queues and its configuration outlive the Device.
#pragma once

#include "kernel/dev/pci/pci.hh"
#include "kernel/dev/virtio/queue.hh"

struct virtio_pci_common_cfg;

namespace virtio {

inline constexpr u16 kVendor = 0x1af4;

// The device's kind, as in <linux/virtio_ids.h>, or zero if it is not a virtio device.
u16 kind_of(const pci::Function& function);

// Calls visit(const pci::Function&) for each device of a kind below the first host bridge. Every
// boot looks, and trying all the buses would take milliseconds.
void for_each_device(u16 kind, auto visit) {
  auto visit_if_of_kind = [&](const pci::Function& function) {
    if (kind_of(function) == kind) visit(function);
  };
  pci::for_each_function(visit_if_of_kind, pci::buses_below_first_host_bridge());
}

// A queue's own interrupt is the MSI-X message of the same number, and a pair's that of half.
enum class Interrupts : u8 { kOff, kOn, kOwn, kOfPair };

// A feature. With it, a queue interrupts only once after each call of want_interrupts(true).
inline constexpr u64 kEventIndex = 1 << 29;

class Device {
 public:
  explicit Device(const pci::Function& function) : function_(function) {}

  // Resets the device and agrees on features, which are masks. Returns those that it has.
  Result<u64> negotiate(u64 needed, u64 welcome = 0);

  // The structure that its kind defines. `size` is for one that ends in an array.
  template <class T>
  Result<volatile T*> configuration(u64 size = sizeof(T)) const {
    return static_cast<volatile T*>(TRY(map_configuration(size)));
  }

  // Has `handler` run on the boot core when the device has used buffers of a queue whose interrupts
  // are on. False if it cannot interrupt, and so must be polled.
  bool route_interrupt(void (*handler)()) const { return function_.route_interrupt(handler); }

  // The queue gets at least two descriptors, and at most `largest`.
  Result<> set_up(Queue& queue, u16 number, Interrupts interrupts,
                  unsigned largest = Queue::kLargest);

  // Queues may be flushed only after this.
  void start();

 private:
  Result<u8> find_structure(u8 kind) const;
  Result<volatile void*> map(u8 capability, u64 offset, u64 size) const;
  Result<volatile void*> map_configuration(u64 size) const;

  const pci::Function function_;
  volatile virtio_pci_common_cfg* common_ = nullptr;
  bool has_event_index_ = false;
};

}  // namespace virtio
