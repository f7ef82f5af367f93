// Gives a class of datagram socket its own read() and write(). Most transfers have no flags,
// address or control message, and in a flattened copy of the general path the tests for those fold
// away.
#pragma once

#include "kernel/net/socket/socket.hh"

// `Own` is the final class, and makes this one its friend.
template <std::derived_from<Socket> Family, class Own>
class DatagramSocket : public Family {
 public:
  [[gnu::flatten]] Result<size_t> read(IoBuffer& to) final {
    if (!to.remaining()) return 0;
    IncomingMessage message;
    return static_cast<Own*>(this)->receive(to, message);
  }
  [[gnu::flatten]] Result<size_t> write(IoBuffer& from) final {
    return static_cast<Own*>(this)->transmit(from, {});
  }

 protected:
  using Family::Family;
};
