// How frames reach a shard: from the card's queue of the same number, if there is one, and from
// other shards. A frame that a card has put in the wrong queue is passed on with others, in a
// batch, and with one interrupt.
//
// An interrupt takes a few dozen frames. If there are more, the core's worker takes the rest, so
// that a flood gets only a fair share of the core.
#pragma once

#include "kernel/net/lwip/glue.hh"
#include "kernel/sched/work.hh"

namespace lwip {

class Shard;

class Input final : Work {
 public:
  explicit Input(Shard& shard) : shard_(shard) {}
  Result<> start(NetworkCard& card);

  // Has its core enter the shard, and look for frames.
  void interrupt() const;
  bool is_served_here() const { return this_core() == core_; }
  void run() override;

  // For a card that cannot interrupt. The caller of the second is in the shard, and learns when to
  // call again.
  bool must_be_polled() const { return must_be_polled_; }
  Nanoseconds poll_by_clock();

  // For a packet that another shard has reassembled, from its IP header on. It takes that over.
  void pass_packet(pbuf* packet);

  NetworkInterface::Traffic traffic;
  ListLink<Input> of_core;

 private:
  struct Batch {
    void add(Frame* frame) { frames.push_back(frame), count++; }
    FrameList frames;
    unsigned count = 0;
  };

  bool poll();
  bool take_from_inbox();
  bool take_from_card();
  void steer(Frame* frame);
  void share_with_all(Frame* frame);
  void send_to(Shard& shard, Frame* frame);
  void pass_on_batches();
  bool accept(Batch& batch);
  void process(Frame* frame);

  Shard& shard_;
  CardQueue* queue_ = nullptr;
  unsigned core_ = 0;
  bool must_be_polled_ = false, keeps_datagrams_ = false;
  Nanoseconds last_traffic_ = 0;
  FrameList taken_;  // from the inbox
  HeapArray<Batch> outboxes_;
  std::optional<CoreSet> addressees_;  // the shards whose outbox has frames
  alignas(kCacheLine) Guarded<Batch> inbox_;
  std::atomic<bool> has_mail_ = false;  // until the shard has found its inbox empty
};

}  // namespace lwip
