// Sending brings no interrupt: the frames that the card has finished with are freed when more are
// sent. Receiving brings one, and then no more until the ring has been emptied.
#include "kernel/dev/net/virtio_net_queue.hh"

#include "kernel/arch/cpu/layout.hh"
#include "kernel/dev/net/virtio_net.hh"

namespace {

using Header = virtio_net_hdr_v1;

Header& header_of(Frame& frame) {
  return *reinterpret_cast<Header*>(frame.headroom.end() - sizeof(Header));
}

// While the card has a train, its first frame keeps the others.
FrameList& followers_of(Frame& frame) {
  static_assert(sizeof(FrameList) <= sizeof frame.stack_notes);
  return reinterpret_cast<FrameList&>(frame.stack_notes);
}

}  // namespace

Result<> VirtioCardQueue::set_up(virtio::Device& device, unsigned number,
                                 virtio::Interrupts interrupts, bool divides_segments) {
  TRY(device.set_up(input_, 2 * number, interrupts, NetworkCard::kRingSize));
  TRY(device.set_up(output_, 2 * number + 1, virtio::Interrupts::kOff, NetworkCard::kRingSize));
  if (output_.size() < kMostBuffersOfFrame) return Error(EIO);
  divides_segments_ = divides_segments;
  while (input_.room()) offer_for_input(TRY(or_no_memory(new Frame)));
  return {};
}

// Receiving.

void VirtioCardQueue::offer_for_input(Frame* frame) {
  input_.offer({&header_of(*frame), sizeof(Header) + Frame::kCapacity, virtio::Buffer::kFromDevice},
               frame);
}

Frame* VirtioCardQueue::receive() {
  constexpr unsigned kRefillsInBatch = 32;
  // A sender on the same host may leave the checksum undone, since no wire could spoil the frame.
  constexpr u8 kVouchedFor = VIRTIO_NET_HDR_F_DATA_VALID | VIRTIO_NET_HDR_F_NEEDS_CSUM;
  while (std::optional<virtio::Queue::Used> used = input_.take()) {
    auto* frame = static_cast<Frame*>(used->token);
    Frame* fresh = new Frame;
    offer_for_input(fresh ?: frame);
    if (++refills_ % kRefillsInBatch == 0) input_.flush();
    if (!fresh) continue;
    size_t size = used->bytes - sizeof(Header);
    frame->size = size <= Frame::kCapacity ? size : 0;
    frame->is_verified = header_of(*frame).flags & kVouchedFor;
    return frame;
  }
  return nullptr;
}

bool VirtioCardQueue::await_frames() {
  input_.flush();
  input_.want_interrupts(true);
  return !input_.has_used();
}

// Sending.

void VirtioCardQueue::free_sent_frames() {
  while (std::optional<virtio::Queue::Used> used = output_.take()) {
    auto* first = static_cast<Frame*>(used->token);
    while (Frame* follower = followers_of(*first).pop_front()) delete follower;
    delete first;
  }
}

// Slices that lie side by side make one buffer.
void VirtioCardQueue::add_tail(const Frame& frame) {
  for (const PageSlice& slice : frame.tail) {
    std::span bytes = slice.bytes();
    if (bytes.empty()) continue;
    virtio::Buffer& last = chain_[chain_length_ - 1];
    if (static_cast<const u8*>(last.data) + last.size == bytes.data()) {
      last.size += bytes.size();
    } else {
      chain_[chain_length_++] = {bytes.data(), bytes.size(), virtio::Buffer::kToDevice};
    }
  }
}

void VirtioCardQueue::offer_chain(Frame* first, SegmentTrain::Shape shape) {
  Header& header = header_of(*first) = {};
  if (first->checksum_start) {
    header.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM;
    header.csum_start = first->checksum_start;
    header.csum_offset = first->checksum_offset;
  }
  if (shape.segment_size) {
    header.gso_type = shape.is_ipv6 ? VIRTIO_NET_HDR_GSO_TCPV6 : VIRTIO_NET_HDR_GSO_TCPV4;
    header.gso_size = shape.segment_size;
    header.hdr_len = first->size;
  }
  ::new (&followers_of(*first)) FrameList;
  output_.offer(std::span(chain_).first(chain_length_), first);
}

// The device cannot give the frames back before we next look, however soon it sends them.
void VirtioCardQueue::send_train() {
  SegmentTrain::Shape shape = train_.finish();
  Frame* first = train_.frames().pop_front();
  offer_chain(first, shape);
  followers_of(*first).take_all_from(train_.frames());
}

bool VirtioCardQueue::transmit(Frame* frame) {
  if (!train_.empty()) {
    bool fits = chain_length_ + frame->tail.size() <= std::min(kMostBuffers, output_.room());
    if (fits && train_.try_append(frame)) return add_tail(*frame), true;
    send_train();
  }
  free_sent_frames();
  if (output_.room() < kMostBuffersOfFrame) return false;

  chain_[0] = {&header_of(*frame), sizeof(Header) + frame->size, virtio::Buffer::kToDevice};
  chain_length_ = 1;
  add_tail(*frame);
  divides_segments_&& SegmentTrain::can_lead(*frame) ? train_.start(frame) : offer_chain(frame, {});
  return true;
}

void VirtioCardQueue::flush() {
  if (!train_.empty()) send_train();
  output_.flush();
}
