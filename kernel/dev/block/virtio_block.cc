// virtio-blk (virtio 1.1, section 5.2).
#include <linux/virtio_blk.h>

#include "kernel/dev/block/device.hh"
#include "kernel/dev/block/drivers.hh"
#include "kernel/dev/pci/dma.hh"
#include "kernel/dev/virtio/device.hh"

namespace block {
namespace {

constexpr u32 kUnitOfOffsets = 512;
constexpr unsigned kBuffersBesideData = 2;

class VirtioQueue final : public Queue {
 public:
  virtio::Queue ring;
  u32 units_in_sector = 1;

 private:
  struct Slot {
    virtio_blk_outhdr header;
    u8 status;
  };

  bool try_start(unsigned tag, const Request& request) override {
    using enum virtio::Buffer::Direction;
    constexpr std::array<u32, 3> kTypes = {VIRTIO_BLK_T_IN, VIRTIO_BLK_T_OUT, VIRTIO_BLK_T_FLUSH};
    if (ring.room() < request.segments.size() + kBuffersBesideData) return false;
    Slot& slot = slots_[tag];
    slot = {{.type = kTypes[std::to_underlying(request.operation)],
             .sector = request.first_sector * units_in_sector},
            VIRTIO_BLK_S_IOERR};

    auto* end = chain_.data();
    *end++ = {&slot.header, sizeof slot.header, kToDevice};
    for (auto [address, size] : request.segments) {
      *end++ = {at_physical(address), size,
                request.operation == Request::Operation::kRead ? kFromDevice : kToDevice};
    }
    *end++ = {&slot.status, sizeof slot.status, kFromDevice};
    ring.offer({chain_.data(), end}, &slot);
    ring.flush();
    return true;
  }

  std::optional<Outcome> take_finished() override {
    std::optional<virtio::Queue::Used> used = ring.take();
    if (!used) return {};
    auto* slot = static_cast<Slot*>(used->token);
    return Outcome{static_cast<unsigned>(slot - slots_.data()),
                   slot->status == VIRTIO_BLK_S_OK ? 0 : EIO};
  }

  std::array<Slot, kDepth> slots_{};
  std::array<virtio::Buffer, Request::kMostSegments + kBuffersBesideData> chain_{};
};

// vda to vdz, and then vdaa.
void print_letters(TextSink& name, unsigned index) {
  constexpr unsigned kLetters = 26;
  if (index >= kLetters) print_letters(name, index / kLetters - 1);
  name.print("%c", 'a' + index % kLetters);
}

unsigned disks_found;

}  // namespace

bool is_virtio_block(const pci::Function& function) {
  return virtio::kind_of(function) == VIRTIO_ID_BLOCK;
}

Result<> start_virtio_block(const pci::Function& function) {
  FixedText<8> name;
  name.append("vd");
  print_letters(name, disks_found++);

  virtio::Device device(function);
  u64 features = TRY(device.negotiate(0, 1 << VIRTIO_BLK_F_SEG_MAX | 1 << VIRTIO_BLK_F_RO |
                                             1 << VIRTIO_BLK_F_BLK_SIZE | 1 << VIRTIO_BLK_F_FLUSH |
                                             1 << VIRTIO_BLK_F_MQ));
  auto has = [&](unsigned feature) { return (features >> feature & 1) != 0; };
  volatile virtio_blk_config* config = TRY(device.configuration<virtio_blk_config>());

  Disk disk = {.sector_size = has(VIRTIO_BLK_F_BLK_SIZE) ? config->blk_size : kUnitOfOffsets,
               .most_segments = has(VIRTIO_BLK_F_SEG_MAX) ? config->seg_max : 1,
               .is_read_only = has(VIRTIO_BLK_F_RO),
               .has_write_cache = has(VIRTIO_BLK_F_FLUSH)};
  if (disk.sector_size < kUnitOfOffsets) return Error(EIO);
  u32 units_in_sector = disk.sector_size / kUnitOfOffsets;
  disk.sectors = config->capacity / units_in_sector;

  unsigned count = TRY(function.count_queue_interrupts());
  count = std::clamp<unsigned>(has(VIRTIO_BLK_F_MQ) ? config->num_queues : 1, 1, count);
  std::span queues(TRY(allocate_for_device<std::array<Queue*, kMaxCores>>())->data(), count);
  for (unsigned number = 0; number < count; number++) {
    VirtioQueue* queue = TRY(allocate_for_device<VirtioQueue>());
    queue->serve_on(TRY(function.route_queue_interrupt(number)));
    TRY(device.set_up(queue->ring, number, virtio::Interrupts::kOwn));
    if (queue->ring.size() <= kBuffersBesideData) return Error(EIO);
    queue->units_in_sector = units_in_sector;
    disk.most_segments =
        std::clamp(disk.most_segments, 1U,
                   std::min(Request::kMostSegments, queue->ring.size() - kBuffersBesideData));
    queues[number] = queue;
  }
  disk.queues = queues;
  device.start();
  return Device::add_disk(disk, name.view());
}

}  // namespace block
