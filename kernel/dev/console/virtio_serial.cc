// Virtio 1.0, section 5.3. Each port has a pair of queues, and one more pair carries messages about
// the ports.
#include "kernel/dev/console/virtio_serial.hh"

#include <linux/virtio_console.h>
#include <linux/virtio_ids.h>

#include "kernel/dev/pci/dma.hh"
#include "kernel/log/log.hh"
#include "kernel/time/clock.hh"

using virtio::Buffer;

class VirtioConsole : Pinned {
 public:
  Result<> start(const pci::Function& function, void (*on_interrupt)());
  std::span<VirtioPort> ports() { return std::span(ports_).first(port_count_); }
  void interrupted();
  // False if the device has left all our earlier messages unread.
  bool tell(u32 port, u16 event, bool value);

 private:
  static constexpr unsigned kMostPorts = 32, kMessages = 64;
  using Message = virtio_console_control;
  // With room for what follows some messages, such as a port's name, which is of no use here.
  struct Incoming {
    Message message;
    std::array<u8, 120> rest;
  };

  bool tell_locked(u32 port, u16 event, bool value);
  void reclaim_messages();
  void obey_messages();
  void obey(const Message& message);
  Result<> learn_of_ports();

  SpinLock lock_;  // for the messages
  virtio::Queue from_device_, to_device_;
  std::array<Incoming, kMessages> incoming_;
  std::array<Message, kMessages> outgoing_;  // a ring, since the device reads them in order
  unsigned sent_ = 0;
  unsigned port_count_ = 0;
  std::array<VirtioPort, kMostPorts> ports_;
};

namespace {
VirtioConsole* virtio_console;
}

Result<> VirtioConsole::start(const pci::Function& function, void (*on_interrupt)()) {
  constexpr auto kOn = virtio::Interrupts::kOn;
  virtio::Device device(function);
  TRY(device.negotiate(1 << VIRTIO_CONSOLE_F_MULTIPORT));
  if (!device.route_interrupt(on_interrupt)) return Error(EIO);
  TRY(device.set_up(from_device_, 2, kOn, kMessages));
  TRY(device.set_up(to_device_, 3, virtio::Interrupts::kOff, kMessages));
  u32 count = TRY(device.configuration<virtio_console_config>())->max_nr_ports;
  port_count_ = std::min(count, kMostPorts);
  for (u32 number = 0; VirtioPort & port : ports()) {
    u16 first_queue = number ? 2 * number + 2 : 0;
    port.number_ = number++;
    TRY(device.set_up(port.input_, first_queue, kOn));
    TRY(device.set_up(port.output_, first_queue + 1, kOn));
    port.output_.want_interrupts(false);
  }
  device.start();

  for (Incoming& incoming : std::span(incoming_).first(from_device_.size()))
    from_device_.offer({&incoming, sizeof incoming, Buffer::kFromDevice}, &incoming);
  from_device_.flush();
  return learn_of_ports();
}

// The device answers a message before it gives it back, so it has said all once it holds none.
Result<> VirtioConsole::learn_of_ports() {
  Holding locked(lock_);
  tell_locked(VIRTIO_CONSOLE_BAD_ID, VIRTIO_CONSOLE_DEVICE_READY, true);
  for (Nanoseconds limit = monotonic_now() + 5 * kSecond; monotonic_now() < limit; relax()) {
    reclaim_messages();
    bool was_quiet = to_device_.room() == to_device_.size();
    unsigned sent_before = sent_;
    obey_messages();
    if (was_quiet && sent_ == sent_before) return {};
  }
  return Error(EIO);
}

void VirtioConsole::reclaim_messages() {
  while (to_device_.take()) continue;
}

bool VirtioConsole::tell(u32 port, u16 event, bool value) {
  Holding locked(lock_);
  return tell_locked(port, event, value);
}

bool VirtioConsole::tell_locked(u32 port, u16 event, bool value) {
  reclaim_messages();
  if (!to_device_.room()) return false;
  Message& message = outgoing_[sent_++ % kMessages] = {port, event, value};
  to_device_.offer({&message, sizeof message, Buffer::kToDevice}, nullptr);
  to_device_.flush();
  return true;
}

// Whatever arrives after the first queueful brings another interrupt.
void VirtioConsole::obey_messages() {
  for (unsigned count = 0; count < kMessages; count++) {
    std::optional<virtio::Queue::Used> used = from_device_.take();
    if (!used) return;
    Message message = static_cast<Incoming*>(used->token)->message;
    from_device_.offer({used->token, sizeof(Incoming), Buffer::kFromDevice}, used->token);
    from_device_.flush();
    if (used->bytes >= sizeof message && message.id < port_count_) obey(message);
  }
}

void VirtioConsole::obey(const Message& message) {
  VirtioPort& port = ports_[message.id];
  switch (message.event) {
    case VIRTIO_CONSOLE_PORT_ADD:
      port.exists_ = tell_locked(message.id, VIRTIO_CONSOLE_PORT_READY, true);
      break;
    // Release: pairs with is_connected().
    case VIRTIO_CONSOLE_PORT_OPEN: port.is_connected_.store(message.value, release); break;
    case VIRTIO_CONSOLE_PORT_REMOVE: port.is_connected_.store(false, release); break;
  }
}

void VirtioConsole::interrupted() {
  {
    Holding locked(lock_);
    obey_messages();
  }
  for (VirtioPort& port : ports()) {
    port.input_changed.wake_all();
    port.output_changed.wake_all();
  }
}

// Ports.

struct VirtioPort::Buffers {
  std::array<std::array<u8, 4096>, 32> input;  // QEMU passes on no more than this at a time
  std::array<std::array<u8, 32768>, 4> output;
};

void VirtioPort::start_all(void (*found)(VirtioPort& port)) {
  auto start = [](const pci::Function& function) -> Result<> {
    virtio_console = TRY(allocate_for_device<VirtioConsole>());
    return virtio_console->start(function, [] { virtio_console->interrupted(); });
  };
  virtio::for_each_device(VIRTIO_ID_CONSOLE, [&](const pci::Function& function) {
    if (virtio_console) return log_info("a further virtio console is unused");
    if (Result<> started = start(function); !started)
      return log_warning("cannot start the virtio console: %s", pci::explain(started.error()));
    for (VirtioPort& port : virtio_console->ports()) {
      if (port.exists_) found(port);
    }
  });
}

VirtioPort& VirtioPort::with_number(u32 number) { return virtio_console->ports()[number]; }

Result<> VirtioPort::open() {
  Holding locked(lock);
  if (is_open_) return Error(EBUSY);
  if (!buffers_) {
    buffers_ = TRY(allocate_for_device<Buffers>());
    for (auto& buffer : buffers_->input) {
      if (input_.room()) offer_for_input(buffer.data());
    }
  }
  is_open_ = virtio_console->tell(number_, VIRTIO_CONSOLE_PORT_OPEN, true);
  input_.flush();
  return is_open_ ? Result<>() : Error(EIO);
}

void VirtioPort::close() {
  Holding locked(lock);
  virtio_console->tell(number_, VIRTIO_CONSOLE_PORT_OPEN, false);
  is_open_ = false;
}

void VirtioPort::offer_for_input(const u8* buffer) {
  input_.offer({buffer, sizeof buffers_->input[0], Buffer::kFromDevice}, const_cast<u8*>(buffer));
}

std::span<const u8> VirtioPort::arrived() {
  // Nothing is flushed inside the loop, so the device cannot keep it going with empty buffers.
  while (unread_.empty()) {
    if (being_read_) offer_for_input(std::exchange(being_read_, nullptr));
    std::optional<virtio::Queue::Used> used = input_.take();
    if (!used) {
      input_.flush();
      break;
    }
    being_read_ = static_cast<u8*>(used->token);
    unread_ = {being_read_, std::min(used->bytes, sizeof buffers_->input[0])};
  }
  return unread_;
}

void VirtioPort::consume(size_t count) { unread_ = unread_.subspan(count); }

u8* VirtioPort::reclaim() {
  std::optional<virtio::Queue::Used> used = output_.take();
  return used ? static_cast<u8*>(used->token) : nullptr;
}

std::span<u8> VirtioPort::vacant() {
  if (!vacant_) vacant_ = reclaim();
  if (!vacant_ && outputs_ever_used_ < buffers_->output.size() && output_.room())
    vacant_ = buffers_->output[outputs_ever_used_++].data();
  if (!vacant_) {
    output_.want_interrupts(true);
    vacant_ = reclaim();
  }
  return {vacant_, vacant_ ? sizeof buffers_->output[0] : 0};
}

void VirtioPort::send(size_t count) {
  if (!output_changed.has_listeners()) output_.want_interrupts(false);
  u8* buffer = std::exchange(vacant_, nullptr);
  output_.offer({buffer, count, Buffer::kToDevice}, buffer);
  output_.flush();
}
