#include "kernel/dev/block/batch.hh"

#include "kernel/arch/cpu/layout.hh"
#include "kernel/time/clock.hh"

namespace block {

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the segments are filled as they are used
Batch::Batch(const Device& device, Waiting waiting) : device_(device) {
  if (waiting == Waiting::kSleep) outstanding_.thread = &current_thread();
  request_.unit = device.disk.unit;
}

void Batch::add(Request::Operation operation, u64 offset, std::span<const u8> bytes) {
  const Disk& disk = device_.disk;
  ASSERT(!((offset | bytes.size()) & (disk.sector_size - 1)));
  if (offset > device_.size() || bytes.size() > device_.size() - offset ||
      (operation == Request::Operation::kWrite && disk.is_read_only)) {
    outstanding_.error = EIO;
    return;
  }
  while (!bytes.empty()) {
    u64 address = physical_address(bytes.data());
    u32 size = std::min(bytes.size(), kPageSize - address % kPageSize);
    add_segment(operation, device_.first_sector + offset / disk.sector_size, {address, size});
    offset += size;
    bytes = bytes.subspan(size);
  }
}

void Batch::add_segment(Request::Operation operation, u64 sector, Segment segment) {
  size_t count = request_.segments.size();
  if (count > 0) {
    Segment& last = segments_[count - 1];
    u64 end = last.address + last.size;
    bool follows =
        operation == request_.operation && sector == request_.first_sector + request_.sectors;
    if (follows && end % kPageSize != 0 && segment.address == end) {
      last.size += segment.size;
      request_.sectors += segment.size / device_.disk.sector_size;
      return;
    }
    if (!follows || (end | segment.address) % kPageSize != 0 ||
        count == device_.disk.most_segments) {
      send();
      count = 0;
    }
  }
  if (count == 0) request_.operation = operation, request_.first_sector = sector;
  segments_[count] = segment;
  request_.segments = {segments_.data(), count + 1};
  request_.sectors += segment.size / device_.disk.sector_size;
}

void Batch::send() {
  device_.disk.own_queue().submit(request_, outstanding_);
  request_.segments = {};
  request_.sectors = 0;
}

Result<> Batch::finish() {
  constexpr Nanoseconds kLongestSpin = 60 * kSecond;
  if (!request_.segments.empty()) send();
  for (Nanoseconds start = outstanding_.thread ? 0 : monotonic_now(); outstanding_.count > 0;) {
    if (outstanding_.thread) {
      sleep_until();
    } else if (monotonic_now() - start < kLongestSpin) {
      device_.disk.own_queue().reap();
    } else {
      panic("%.*s does not answer: boot with nodisks", static_cast<int>(device_.name().size()),
            device_.name().data());
    }
  }
  return Error(outstanding_.error);
}

Result<> Batch::flush() {
  TRY(finish());
  if (!device_.disk.has_write_cache) return {};
  request_.operation = Request::Operation::kFlush;
  request_.first_sector = 0;
  send();
  return finish();
}

Result<> Batch::write_durably(u64 offset, std::span<const u8> bytes) {
  TRY(finish());
  request_.is_durable = device_.disk.has_durable_writes;
  AtExit reset([this] { request_.is_durable = false; });
  write(offset, bytes);
  return request_.is_durable ? finish() : flush();
}

}  // namespace block
