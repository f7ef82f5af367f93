// Gives a family's sock a queue of datagrams for its input.
#pragma once

#include "kernel/net/socket/datagram_queue.hh"

template <std::derived_from<Sock> Family>
class DatagramSock : public Family {
 public:
  bool has_input() const final { return !datagrams.empty(); }
  void discard_input() final { datagrams.discard_all(); }
  u32 input_events() const { return this->state_events() | (has_input() ? kInputReady : 0); }

  // Takes the datagram over, room or no room.
  void deliver(Datagram* datagram) {
    if (timestamp_option) [[unlikely]]
      datagram->arrival = wall_clock_now();
    datagrams.push(datagram);
    this->readable.wake_one(kInputReady);
  }

  Result<size_t> receive(IoBuffer& to, IncomingMessage& message, Blocking& blocking) {
    if (blocking.may_wait()) TRY(datagrams.prefer_own_queue(blocking));
    bool slept = false;
    Result<size_t> size = 0;
    IncomingAncillary received;
    auto use = [&](Datagram& datagram) {
      return static_cast<bool>(size = copy_out(datagram, to, message, received));
    };
    for (;; slept = true) {
      bool ended = this->has_ended();
      if (int failure = this->take_error()) return Error(failure);
      if (datagrams.take(message.flags & MSG_PEEK, use)) break;
      if (ended && (blocking.may_wait() || !this->is_datagram())) return 0;
      TRY(blocking.until(this->readable,
                         [&] { return has_input() || this->has_ended() || this->error; }));
    }
    if ((slept || !size) && has_input()) this->readable.wake_one(kInputReady);
    if (size) received.write_to(message, this->wants_credentials);
    return size;
  }

  DatagramQueue datagrams;
  bool adds_control = false;  // describe() has more to give than an address and a timestamp
  u8 timestamp_option = 0;    // SO_TIMESTAMP, SO_TIMESTAMPNS or none

 protected:
  explicit DatagramSock(int type) : Family(type) {}

  // Gives a receiver the address of a datagram's sender, and its control messages.
  virtual Result<> describe(const Datagram& datagram, IncomingMessage& message) const {
    if (message.from) TRY(message.from.prepare(datagram.sender()));
    message.add_timestamp(timestamp_option, datagram.arrival);
    return {};
  }
  void state_changed() final {
    Family::state_changed();
    datagrams.drained.wake_all();
  }

 private:
  Result<size_t> copy_out(Datagram& datagram, IoBuffer& to, IncomingMessage& message,
                          IncomingAncillary& received) const {
    size_t size = TRY(datagram.copy_out(to, message));
    if (message.from || adds_control || timestamp_option) TRY(describe(datagram, message));
    if (datagram.ancillary) received.collect(*datagram.ancillary, message.flags & MSG_PEEK);
    return message.flags & MSG_TRUNC ? datagram.payload().size() : size;
  }
};
