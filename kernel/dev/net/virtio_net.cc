// The network card of virtual machines (virtio 1.2, section 5.1), with a pair of queues and an
// interrupt for each shard, if it has so many.
#include "kernel/dev/net/virtio_net.hh"

#include "kernel/arch/cpu/core.hh"
#include "kernel/dev/net/virtio_net_queue.hh"
#include "kernel/dev/pci/dma.hh"
#include "kernel/lib/string.hh"
#include "kernel/time/clock.hh"

namespace {

constexpr u64 mask_of(std::initializer_list<unsigned> features) {
  u64 mask = 0;
  for (unsigned feature : features) mask |= u64{1} << feature;
  return mask;
}

constexpr u64 kChecksums = mask_of({VIRTIO_NET_F_CSUM}),
              kSegmentation =
                  kChecksums | mask_of({VIRTIO_NET_F_HOST_TSO4, VIRTIO_NET_F_HOST_TSO6}),
              kManyQueues = mask_of({VIRTIO_NET_F_CTRL_VQ, VIRTIO_NET_F_MQ}),
              kSteering = mask_of({VIRTIO_NET_F_CTRL_VQ, VIRTIO_NET_F_RSS}),
              kLinkStatus = mask_of({VIRTIO_NET_F_STATUS});

// A request on the control queue about the queues. It is kept for good, in case the device is late.
struct Command {
  template <class T>
  void add(T value) {
    copy_bytes(&bytes[size], &value, sizeof value);
    size += sizeof value;
  }

  Result<> run(virtio::Queue& control) {
    using enum virtio::Buffer::Direction;
    virtio::Buffer chain[] = {{bytes.data(), size, kToDevice},
                              {&status, sizeof status, kFromDevice}};
    control.offer(chain, this);
    control.flush();
    for (Nanoseconds limit = monotonic_now() + 5 * kSecond; !control.take();) {
      if (monotonic_now() > limit) return Error(EIO);
    }
    return status == VIRTIO_NET_OK ? Result<>() : Error(EIO);
  }

  std::array<u8, 64 + 2 * sizeof(u16) * kMaxCores> bytes;
  size_t size;
  u8 status;
};

class VirtioCard final : public NetworkCard, public SlabAllocated<VirtioCard> {
 public:
  static Result<NetworkCard*> start(const pci::Function& function, steering::Plan plan) {
    VirtioCard* card = TRY(or_no_memory(new VirtioCard));
    TRY(card->set_up(function, plan));
    return card;
  }

  bool has_link() override { return !has(kLinkStatus) || settings_->status & VIRTIO_NET_S_LINK_UP; }
  CardQueue& queue(unsigned number) override { return *queues_[number]; }

 private:
  bool has(u64 features) const { return (features_ & features) == features; }

  Result<> set_up(const pci::Function& function, steering::Plan plan) {
    virtio::Device device(function);
    features_ = TRY(device.negotiate(mask_of({VIRTIO_NET_F_MAC}),
                                     kSegmentation | kManyQueues | kSteering | kLinkStatus |
                                         mask_of({VIRTIO_NET_F_GUEST_CSUM}) | virtio::kEventIndex));
    settings_ = TRY(device.configuration<virtio_net_config>());
    for (size_t index = 0; index < address.size(); index++) address[index] = settings_->mac[index];
    adds_checksums = has(kChecksums);

    unsigned offered = has(kManyQueues) || has(kSteering) ? settings_->max_virtqueue_pairs : 1;
    Result<unsigned> messages = function.count_queue_interrupts();
    interrupts = static_cast<bool>(messages);
    queues = std::clamp(offered, 1U, interrupts ? std::min(*messages, plan.shards) : 1);
    queues_ = TRY(HeapArray<VirtioCardQueue*>::create(queues));
    for (unsigned number = 0; VirtioCardQueue * &queue : queues_) {
      queue = TRY(allocate_for_device<VirtioCardQueue>());
      if (interrupts) queue->core = TRY(function.route_queue_interrupt(number));
      TRY(queue->set_up(device, number++,
                        interrupts ? virtio::Interrupts::kOfPair : virtio::Interrupts::kOff,
                        has(kSegmentation)));
    }
    if (queues > 1) TRY(device.set_up(control_, 2 * offered, virtio::Interrupts::kOff));
    device.start();

    for (VirtioCardQueue* queue : queues_) queue->await_frames();
    return queues > 1 ? use_all_queues(plan) : Result<>();
  }

  // A card that cannot hash receives a flow on the queue that last sent it, which is its shard's.
  Result<> use_all_queues(steering::Plan plan) {
    Command& command = *TRY(allocate_for_device<Command>());
    command.add<u8>(VIRTIO_NET_CTRL_MQ);
    if (has(kSteering)) {
      command.add<u8>(VIRTIO_NET_CTRL_MQ_RSS_CONFIG);
      describe_steering(command, plan);
    } else {
      command.add<u8>(VIRTIO_NET_CTRL_MQ_VQ_PAIRS_SET);
      command.add<u16>(queues);
    }
    return command.run(control_);
  }

  // A virtio_net_rss_config, whose arrays have no fixed size.
  void describe_steering(Command& command, steering::Plan plan) const {
    constexpr u32 kByPorts = VIRTIO_NET_RSS_HASH_TYPE_TCPv4 | VIRTIO_NET_RSS_HASH_TYPE_UDPv4 |
                             VIRTIO_NET_RSS_HASH_TYPE_TCPv6 | VIRTIO_NET_RSS_HASH_TYPE_UDPv6;
    constexpr u8 kKeySize = 40;
    unsigned most_slots = settings_->rss_max_indirection_table_length;
    unsigned slots = std::clamp(std::bit_floor(most_slots), steering::kFewestSlots, plan.slots());
    command.add<u32>(settings_->supported_hash_types & kByPorts);
    command.add<u16>(slots - 1);
    command.add<u16>(0);  // the queue for all else
    for (unsigned slot = 0; slot < slots; slot++) command.add<u16>(plan.queue_of(slot, queues));
    command.add<u16>(queues);
    command.add<u8>(kKeySize);
    for (size_t index = 0; index < kKeySize; index++) command.add<u8>(steering::key_byte(index));
  }

  u64 features_ = 0;
  volatile virtio_net_config* settings_ = nullptr;
  HeapArray<VirtioCardQueue*> queues_;
  virtio::Queue control_;
};

constexpr u16 kDevices[] = {0x1000, 0x1041};

}  // namespace

constinit const CardDriver kVirtioDriver = {"virtio-net", virtio::kVendor, kDevices,
                                            VirtioCard::start};
