// What stream sockets of every family share: the fast paths that nearly all of their transfers
// take.
#pragma once

#include <linux/sockios.h>

#include "kernel/net/socket/receive_stream.hh"
#include "kernel/net/socket/socket.hh"

// `Kind` is the class of the socket's sock.
template <std::derived_from<Socket> Family, class Kind>
class StreamSocket : public Family {
 public:
  Kind& sock() const { return static_cast<Kind&>(Socket::sock()); }

  [[gnu::flatten]] Result<size_t> write(IoBuffer& from) final {
    return send_fast(from, 0) ? from.done() : Socket::write(from);
  }
  [[gnu::flatten]] Result<size_t> send(IoBuffer& from, const OutgoingMessage& message) final {
    bool is_plain = !message.to && message.control.empty();
    if (is_plain && send_fast(from, message.flags)) return from.done();
    return Socket::send(from, message);
  }

  [[gnu::flatten]] Result<size_t> read(IoBuffer& to) final {
    return receive_fast(to, 0) || !to.remaining() ? to.done() : read_slowly(to);
  }
  [[gnu::flatten]] Result<size_t> receive(IoBuffer& to, IncomingMessage& message) final {
    if (message.from && (this->family() == AF_UNIX || !message.from.prepare({})))
      return receive_slowly(to, message);
    return receive_fast(to, message.flags) ? to.done() : receive_slowly(to, message);
  }

  Result<long> ioctl(u32 request, u64 argument) override {
    if (request != SIOCATMARK) return Family::ioctl(request, argument);
    return answer<int>(argument, sock().stream.is_at_urgent_byte());
  }

 protected:
  StreamSocket(const Socket::Parameters& parameters, Ref<Kind> sock)
      : Family(parameters, std::move(sock)) {}

  virtual Result<size_t> receive_slowly(IoBuffer& to, IncomingMessage& message) = 0;
  // How much a receive waits for.
  size_t receive_target(const IoBuffer& to, const IncomingMessage& message) const {
    if (message.flags & MSG_WAITALL) return to.remaining();
    return std::min<size_t>(to.remaining(), this->options_.receive_low_water);
  }
  void options_changed() override {
    Family::options_changed();
    sock().stream.wants_urgent_inline = this->options_.is_on(SO_OOBINLINE);
  }

 private:
  // Out of line, so that read() needs no frame for a message.
  [[gnu::noinline]] Result<size_t> read_slowly(IoBuffer& to) {
    IncomingMessage message;
    return receive_slowly(to, message);
  }

  // These return false, having moved nothing, if the call must take the general path.
  bool send_fast(IoBuffer& from, int flags) {
    Kind& own = sock();
    Borrowed<Kind> peer = own.peer();
    if (!peer || flags & (MSG_OOB | MSG_FASTOPEN) || own.send_shut.load(relaxed)) return false;
    if (own.needs_slow_path || peer->state != Sock::State::kConnected || peer->needs_slow_path)
      return false;
    if (!peer->stream.write_fast(from)) return false;
    peer->data_ready();
    own.count_sent(from.done());
    return true;
  }
  bool receive_fast(IoBuffer& to, int flags) {
    Kind& own = sock();
    if (flags & ~(MSG_DONTWAIT | MSG_NOSIGNAL | MSG_CMSG_CLOEXEC) || own.wants_credentials)
      return false;
    Borrowed<Kind> peer = own.peer();
    if (this->options_.receive_low_water != 1 || !peer || !own.stream.read_fast(to)) return false;
    peer->write_space(own.stream);
    return true;
  }
};
