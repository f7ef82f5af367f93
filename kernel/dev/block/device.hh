// Disks and their partitions. All are found at boot, and stay for good.
#pragma once

#include "kernel/dev/block/queue.hh"
#include "kernel/lib/format.hh"
#include "kernel/mem/slab.hh"

namespace block {

// What a driver knows of a disk.
struct Disk {
  std::span<Queue* const> queues;
  u32 unit = 0;
  u64 sectors = 0;
  u32 sector_size = 0;  // a power of two, from 512 bytes to a page
  unsigned most_segments = 0;
  bool is_read_only = false;
  bool has_write_cache = false;
  bool has_durable_writes = false;  // it obeys Request::is_durable

  Queue& own_queue() const { return *queues[this_core() % queues.size()]; }
};

// A whole disk, or one of its partitions.
class Device : Pinned, public SlabAllocated<Device> {
 public:
  // Who has it open. A file system that is mounted is an exclusive user.
  enum class Use : u8 { kRead, kWrite, kExclusive };

  // For a driver: lists the disk, and then its partitions. Minor numbers follow Linux.
  static Result<> add_disk(const Disk& disk, std::string_view name);
  Result<> add_partition(unsigned index, u64 first, u64 count);

  static Device* first() { return all().front(); }
  Device* next() const { return link_.next; }

  std::string_view name() const { return name_.view(); }
  u64 size() const { return sectors * disk.sector_size; }

  // EBUSY if an exclusive user would share any sector with another, or with a writer.
  Result<> begin_use(Use use);
  void end_use(Use use);

  const Disk disk;
  const u64 first_sector, sectors;
  u32 major = 0, minor = 0;

 private:
  Device(const Disk& disk, u64 first_sector, u64 sectors, Device* whole)
      : disk(disk), first_sector(first_sector), sectors(sectors), whole_(whole ?: this) {}
  void publish(unsigned index);
  bool overlaps(const Device& other) const;

  Device* const whole_;
  FixedText<24> name_;
  std::array<unsigned, 3> users_{};
  ListLink<Device> link_;
  static List<Device, &Device::link_>& all();
};

// At boot. It reads each disk's table of partitions, and writes nothing.
void find_disks();

}  // namespace block
