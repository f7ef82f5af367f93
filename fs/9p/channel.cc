#include "fs/9p/channel.hh"

#include <linux/virtio_9p.h>

#include "fs/9p/wire.hh"
#include "kernel/log/log.hh"

namespace p9 {

namespace {
Channel* first_channel;  // the list is made at boot
}  // namespace

void Channel::start_all() {
  virtio::for_each_device(VIRTIO_ID_9P, [](const pci::Function& function) {
    auto* channel = new Channel;
    Result<> started = channel ? channel->start(function) : Error(ENOMEM);
    if (!started) return log_warning("cannot use a 9P device: %s", pci::explain(started.error()));
    channel->next_ = std::exchange(first_channel, channel);
  });
}

Result<> Channel::start(const pci::Function& function) {
  virtio::Device device(function);
  TRY(device.negotiate(1 << VIRTIO_9P_MOUNT_TAG));
  tag_ = TRY(HeapArray<char>::create(TRY(device.configuration<virtio_9p_config>())->tag_len));
  auto* settings =
      TRY(device.configuration<virtio_9p_config>(sizeof(virtio_9p_config) + tag_.size()));
  for (size_t index = 0; index < tag_.size(); index++)
    tag_[index] = static_cast<char>(settings->tag[index]);

  if (!device.route_interrupt(handle_interrupt)) return Error(EIO);
  auto traffic = traffic_.lock();
  TRY(device.set_up(traffic->queue, 0, virtio::Interrupts::kOn, kDescriptors));
  if (traffic->queue.size() <= kOwnParts) return Error(EIO);
  most_pieces_ = std::min<size_t>(traffic->queue.size() - kOwnParts, CachedFile::kRunPages);
  device.start();
  return {};
}

Channel* Channel::named(std::string_view tag) {
  Channel* channel = first_channel;
  while (channel && !std::ranges::equal(channel->tag_, tag)) channel = channel->next_;
  return channel;
}

void Channel::submit(Exchange& exchange) {
  auto traffic = traffic_.lock();
  traffic->waiting.push_back(&exchange);
  traffic->offer_waiting();
}

void Channel::Traffic::offer_waiting() {
  while (Exchange* exchange = waiting.front()) {
    if (busy_slots && (exchange->goes_alone || has_one_alone)) break;
    size_t length = 0;
    auto add = [&](Pieces pieces, virtio::Buffer::Direction direction) {
      for (std::span<u8> piece : pieces) {
        if (!piece.empty()) chain[length++] = {piece.data(), piece.size(), direction};
      }
    };
    add({&exchange->request, 1}, virtio::Buffer::kToDevice);
    add(exchange->outgoing, virtio::Buffer::kToDevice);
    add({&exchange->trailer, 1}, virtio::Buffer::kToDevice);
    add({&exchange->reply, 1}, virtio::Buffer::kFromDevice);
    add(exchange->incoming, virtio::Buffer::kFromDevice);
    if (length > queue.room()) break;

    waiting.pop_front();
    has_one_alone = exchange->goes_alone;
    exchange->slot_ = std::countr_one(busy_slots);
    busy_slots |= u64{1} << exchange->slot_;
    auto& header = *reinterpret_cast<Header*>(exchange->request.data());
    if (header.tag != kNoTag) header.tag = exchange->slot_;
    queue.offer(std::span(chain).first(length), exchange);
  }
  queue.flush();
}

void Channel::handle_interrupt() {
  for (Channel* channel = first_channel; channel; channel = channel->next_) {
    while (channel->finish_one()) continue;
  }
}

bool Channel::finish_one() {
  std::optional<virtio::Queue::Used> used;
  {
    auto traffic = traffic_.lock();
    if (used = traffic->queue.take(); !used) return false;
    traffic->busy_slots &= ~(u64{1} << static_cast<Exchange*>(used->token)->slot_);
    traffic->offer_waiting();
  }
  static_cast<Exchange*>(used->token)->finished(used->bytes);
  return true;
}

}  // namespace p9
