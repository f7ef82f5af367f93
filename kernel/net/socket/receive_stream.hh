// The input of a stream socket: a ByteStream, with ancillary data and urgent bytes among the rest.
//
// An urgent byte (MSG_OOB) keeps its place in the stream, as a packet, and a copy of the latest is
// kept beside it. One that a later one has replaced becomes an ordinary byte.
#pragma once

#include "kernel/net/socket/ancillary.hh"
#include "kernel/net/socket/sock.hh"

class ReceiveStream : public ByteStream {
 public:
  explicit ReceiveStream(Sock& receiver) : ByteStream(kDefaultSocketBuffer), receiver_(receiver) {}

  // The general paths, which wait. `sender` is the receiver's peer.
  Result<size_t> send(Sock& sender, IoBuffer& from, int flags, OutgoingAncillary& ancillary,
                      Blocking& blocking);
  // `target` is how much is worth waiting for.
  Result<size_t> receive(Sock& sender, IoBuffer& to, IncomingMessage& message, size_t target,
                         Blocking& blocking);
  u32 events() const {
    if (has_urgent_byte()) [[unlikely]]
      return events_with_urgent_byte();
    return empty() ? 0 : kInputReady;
  }

  Result<size_t> receive_urgent(IoBuffer& to, IncomingMessage& message);
  bool has_urgent_byte() const { return urgent_count_.load(relaxed); }
  bool is_at_urgent_byte();
  u32 size_before_urgent_byte();

  bool wants_urgent_inline = false;  // SO_OOBINLINE

 private:
  Result<> append(IoBuffer& from, OutgoingAncillary& ancillary, const ucred* sender);
  Result<bool> take(IoBuffer& to, int flags, IncomingAncillary& received);
  Result<size_t> send_urgent(Sock& sender, IoBuffer& from, OutgoingAncillary& ancillary,
                             Blocking& blocking);
  Result<> append_urgent(IoBuffer& from, OutgoingAncillary& ancillary);

  u32 events_with_urgent_byte() const;

  Sock& receiver_;
  std::atomic<u32> urgent_count_ = 0;  // of those in the stream
  std::atomic<bool> urgent_unread_ = false;
  u8 urgent_byte_ = 0;
};

// Gives a family's sock a stream for its input.
template <std::derived_from<Sock> Family>
class StreamSock : public Family {
 public:
  bool has_input() const final { return !stream.empty(); }
  void discard_input() final { stream.discard_all(); }

  ReceiveStream stream{*this};

 protected:
  StreamSock() : Family(SOCK_STREAM) {}

  template <class Kind>
  static Result<Ref<Kind>> create_as() {
    Ref<Kind> sock = TRY(make_ref<Kind>());
    TRY(sock->stream.initialize());
    return sock;
  }
};
