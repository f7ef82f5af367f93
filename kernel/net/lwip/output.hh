// A shard's way to the card. Shards share its queues if it has too few.
#pragma once

#include "kernel/net/lwip/glue.hh"

namespace lwip {

class Output : Pinned {
 public:
  void start(NetworkCard& card, unsigned shard);
  NetworkCard& card() const { return *card_; }

  // The caller of these is in the shard.
  err_t transmit(const pbuf& packet);
  void flush() {
    if (std::exchange(has_unflushed_, false)) outlet_->flush();
  }

  // While it lasts, frames are thrown away.
  class Silence : Pinned {
   public:
    explicit Silence(Output& output) : output_(output) { output_.is_silent_ = true; }
    ~Silence() { output_.is_silent_ = false; }

   private:
    Output& output_;
  };

  NetworkInterface::Traffic traffic;

 private:
  struct alignas(kCacheLine) Outlet {
    bool transmit(Frame* frame);
    void flush();

    SpinLock lock;
    bool is_jammed = false;
    CardQueue* queue = nullptr;
  };

  void finish_headers(Frame& frame, size_t size);

  NetworkCard* card_ = nullptr;
  Outlet* outlet_ = nullptr;
  bool has_unflushed_ = false, is_silent_ = false;
  u32 fragment_id_ = 0;
  Outlet own_outlet_;  // if the card has a queue of this number
};

}  // namespace lwip
