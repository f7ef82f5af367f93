// The ports of a virtio console: streams of bytes to and from the host, which are not terminals.
//
// A device that keeps up with what is sent raises no interrupt, so sending disturbs no other core.
#pragma once

#include "kernel/dev/virtio/device.hh"
#include "kernel/sched/wait_queue.hh"

class VirtioPort : Pinned {
 public:
  // At boot. Starts the first console, and tells `found` of the ports that it has then.
  static void start_all(void (*found)(VirtioPort& port));
  // One of those.
  static VirtioPort& with_number(u32 number);

  u32 number() const { return number_; }
  // Whether anyone is at the host's end. Acquire: all that it sent before it left has arrived.
  bool is_connected() const { return is_connected_.load(acquire); }

  // EBUSY if it is open already.
  Result<> open();
  void close();

  // These four need the port open and its lock held.
  // The next bytes from the host, if there are any.
  std::span<const u8> arrived();
  void consume(size_t count);
  // Where to put bytes for the host. Empty while it is behind.
  std::span<u8> vacant();
  void send(size_t count);

  SpinLock lock;
  WaitQueue input_changed, output_changed;

 private:
  friend class VirtioConsole;
  struct Buffers;

  void offer_for_input(const u8* buffer);
  u8* reclaim();

  u32 number_ = 0;
  bool exists_ = false, is_open_ = false;
  std::atomic<bool> is_connected_ = false;
  virtio::Queue input_, output_;
  Buffers* buffers_ = nullptr;  // from the first opening
  const u8* being_read_ = nullptr;
  std::span<const u8> unread_;
  u8* vacant_ = nullptr;
  unsigned outputs_ever_used_ = 0;
};
