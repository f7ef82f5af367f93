// One of virtio-net's pairs of queues.
#pragma once

#include "kernel/dev/net/card.hh"
#include "kernel/dev/net/segment_train.hh"
#include "kernel/dev/virtio/device.hh"

class VirtioCardQueue final : public CardQueue {
 public:
  // `divides_segments` says that the card does so, for both versions of IP.
  Result<> set_up(virtio::Device& device, unsigned number, virtio::Interrupts interrupts,
                  bool divides_segments);

  Frame* receive() override;
  bool await_frames() override;
  bool transmit(Frame* frame) override;
  void flush() override;

 private:
  // For a frame and for a train, each with its header.
  static constexpr unsigned kMostBuffersOfFrame = 3, kMostBuffers = 40;

  void offer_for_input(Frame* frame);
  void free_sent_frames();
  void add_tail(const Frame& frame);
  void offer_chain(Frame* first, SegmentTrain::Shape shape);
  void send_train();

  alignas(kCacheLine) virtio::Queue input_;
  unsigned refills_ = 0;

  alignas(kCacheLine) virtio::Queue output_;
  bool divides_segments_ = false;
  SegmentTrain train_;
  // The buffers of the frame or train that is offered next.
  std::array<virtio::Buffer, kMostBuffers> chain_{};
  unsigned chain_length_ = 0;
};
