// Reads and writes that are in flight together. Neighbours are merged into one request.
//
//   Batch batch(device);
//   batch.write(offset, first_page);
//   batch.write(offset + kPageSize, second_page);
//   TRY(batch.finish());
//
// They may finish in any order. Everything here may sleep.
#pragma once

#include "kernel/dev/block/device.hh"

namespace block {

class Batch : Pinned {
 public:
  // For the one request at a time that the kernel makes before it can sleep.
  enum class Waiting : bool { kSleep, kSpin };

  explicit Batch(const Device& device, Waiting waiting = Waiting::kSleep);
  ~Batch() { static_cast<void>(finish()); }

  // The bytes are whole sectors, lie in the direct map, and stay until finish().
  void read(u64 offset, std::span<u8> bytes) { add(Request::Operation::kRead, offset, bytes); }
  void write(u64 offset, std::span<const u8> bytes) {
    add(Request::Operation::kWrite, offset, bytes);
  }
  // Waits for all that came before. EIO if any has failed, or lay outside the device.
  Result<> finish();
  // The same, and then makes every finished write to the disk durable.
  Result<> flush();
  // Waits for all that came before, and then for these bytes to be durable. The others may not be.
  Result<> write_durably(u64 offset, std::span<const u8> bytes);

 private:
  void add(Request::Operation operation, u64 offset, std::span<const u8> bytes);
  void add_segment(Request::Operation operation, u64 sector, Segment segment);
  void send();

  const Device& device_;
  Outstanding outstanding_;
  Request request_;  // that has not been sent
  std::array<Segment, Request::kMostSegments> segments_;
};

}  // namespace block
