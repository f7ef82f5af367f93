#include "kernel/tty/port_files.hh"

#include "fs/devfs/devices.hh"
#include "kernel/dev/console/virtio_serial.hh"
#include "kernel/ipc/wait/blocking.hh"
#include "kernel/lib/format.hh"

namespace {

constexpr u32 kPortMajor = 245;  // Linux picks one at each boot, from about here

class PortFile final : public File, public SlabAllocated<PortFile> {
 public:
  explicit PortFile(int flags) : File(flags, LastClose::kObserved) {}

  Result<> attach(VirtioPort& port) {
    TRY(port.open());
    port_ = &port;
    return {};
  }

  // It gives the end of the file while nobody is at the host's end.
  Result<size_t> read(IoBuffer& to) override {
    Blocking blocking(*this, to);
    if (!to.remaining()) return 0;
    for (;;) {
      bool was_connected = port_->is_connected();
      Result<> copied = copy_arrivals(to);
      if (to.done() || (copied && !was_connected)) return to.done();
      TRY(copied);
      TRY(blocking.until(port_->input_changed,
                         [&] { return has_input() || !port_->is_connected(); }));
    }
  }

  // It waits while nobody is at the host's end.
  Result<size_t> write(IoBuffer& from) override {
    Blocking blocking(*this, from);
    while (from.remaining()) {
      Result<> step = has_room()
                          ? blocking.page_in(send_some(from))
                          : blocking.until(port_->output_changed, [&] { return has_room(); });
      if (step && from.remaining()) step = blocking.pause();
      if (!step) return from.done_or(step.error());
    }
    return from.done();
  }

  u32 poll(Poller* poller) override {
    watch_both_ways(poller, port_->input_changed, port_->output_changed);
    u32 events = port_->is_connected() ? 0 : POLLHUP;
    return events | (has_input() ? kInputReady : 0) | (has_room() ? kOutputReady : 0);
  }

 private:
  // A borrower may still be using the port, which is harmless: its buffers stay.
  void closed() override {
    if (port_) port_->close();
  }

  bool has_input() {
    Holding locked(port_->lock);
    return !port_->arrived().empty();
  }
  bool has_room() {
    Holding locked(port_->lock);
    return port_->is_connected() && !port_->vacant().empty();
  }

  // It ends, since the host gets no buffer back until this has found none full.
  Result<> copy_arrivals(IoBuffer& to) {
    Holding locked(port_->lock);
    while (size_t count = std::min(port_->arrived().size(), to.remaining())) {
      TRY(to.put(port_->arrived().data(), count));
      port_->consume(count);
    }
    return {};
  }

  Result<> send_some(IoBuffer& from) {
    Holding locked(port_->lock);
    std::span<u8> room = port_->vacant();
    if (size_t count = std::min(room.size(), from.remaining())) {
      TRY(from.get(room.data(), count));
      port_->send(count);
    }
    return {};
  }

  VirtioPort* port_ = nullptr;
};

Result<Ref<File>> open_port(u32 device, int flags) {
  Ref<PortFile> file = TRY(make_ref<PortFile>(flags));
  TRY(file->attach(VirtioPort::with_number(minor_of(device))));
  return file;
}

}  // namespace

void add_virtio_ports() {
  VirtioPort::start_all([](VirtioPort& port) {
    FixedText<16> name;
    name.print("vport0p%u", port.number());
    add_device(name.view(), device_number(kPortMajor, port.number()), 0600, open_port);
  });
}
