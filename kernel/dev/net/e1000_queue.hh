// A ring for each direction on one of Intel's gigabit cards.
#pragma once

#include "kernel/dev/net/card.hh"
#include "kernel/dev/net/e1000_registers.hh"

namespace e1000 {

class Queue final : public CardQueue {
 public:
  struct Setting {
    unsigned number;
    u32 causes;        // of its interrupts
    bool is_extended;  // the form of the descriptors for receiving, which RSS needs
  };
  Result<> set_up(Registers registers, Setting setting);

  Frame* receive() override;
  bool await_frames() override;
  bool transmit(Frame* frame) override;
  void flush() override;

 private:
  static constexpr unsigned kSize = NetworkCard::kRingSize;

  struct Descriptor {
    u64 buffer;
    std::atomic<u64> details;
  };
  // One descriptor stays unused, or a full ring would look empty.
  struct alignas(kCacheLine) Ring {
    static unsigned after(unsigned index) { return (index + 1) % kSize; }

    Result<> set_up(Registers registers, unsigned first_register);
    void put(u64 buffer, u64 details, Frame* frame);
    void announce(unsigned index);

    std::array<Descriptor, kSize>* descriptors = nullptr;
    volatile u32* tail = nullptr;
    unsigned next = 0, announced = 0;
    std::array<Frame*, kSize> frames{};  // a frame to send is with its last descriptor
  };
  struct Arrival {
    u16 size;
    u8 status, errors;
  };

  Arrival next_arrival() const;
  void offer_for_input(Frame* frame);
  void announce_input();
  void free_sent_frames();

  Registers registers_;
  Setting setting_{};
  Ring input_, output_;
  unsigned oldest_unsent_ = 0;
};

}  // namespace e1000
