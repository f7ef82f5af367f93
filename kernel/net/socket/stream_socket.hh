// Gives a class of stream sockets the short cuts that nearly all of their transfers take.
#pragma once

#include "kernel/net/socket/sock.hh"

template <std::derived_from<Socket> Base>
class StreamSocket : public Base {
 public:
  [[gnu::flatten]] Result<size_t> write(IoBuffer& from) final {
    return send_at_once(from, 0) ? from.done() : Socket::write(from);
  }
  [[gnu::flatten]] Result<size_t> send(IoBuffer& from, const OutgoingMessage& message) final {
    bool is_plain = !message.to && message.control.empty();
    if (is_plain && send_at_once(from, message.flags)) return from.done();
    return Socket::send(from, message);
  }

  [[gnu::flatten]] Result<size_t> read(IoBuffer& to) final {
    if (receive_at_once(to, 0) || !to.remaining()) return to.done();
    return read_slowly(to);
  }
  [[gnu::flatten]] Result<size_t> receive(IoBuffer& to, IncomingMessage& message) final {
    if (message.from && (this->family() == AF_UNIX || !message.from.prepare({})))
      return receive_slowly(to, message);
    return receive_at_once(to, message.flags) ? to.done() : receive_slowly(to, message);
  }

 protected:
  using Base::Base;
  virtual Result<size_t> receive_slowly(IoBuffer& to, IncomingMessage& message) = 0;

 private:
  [[gnu::noinline]] Result<size_t> read_slowly(IoBuffer& to) {
    IncomingMessage message;
    return receive_slowly(to, message);
  }
  bool send_at_once(IoBuffer& from, int flags) {
    if (!this->sock_->send_at_once(from, flags)) return false;
    this->count_traffic(from.done());
    return true;
  }
  bool receive_at_once(IoBuffer& to, int flags) {
    return this->options_.receive_low_water == 1 && this->sock_->receive_at_once(to, flags);
  }
};
