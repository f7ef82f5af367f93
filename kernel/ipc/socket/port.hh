// The face that a socket shows to others: its state, and the place where data or connections
// arrive. Names and peers refer to the port, which does not keep the socket open.
//
// Senders and receivers borrow the peer, and take no lock but that of the queue they use.
#pragma once

#include "kernel/ipc/byte_stream.hh"
#include "kernel/ipc/socket/ancillary.hh"
#include "kernel/ipc/socket/mailbox.hh"

class Port : public Refcounted {
 public:
  enum class State : u8 { kFresh, kConnecting, kConnected, kListening, kClosed };
  // An abrupt close tells the peer ECONNRESET. So does one that leaves data unread.
  enum class Close : u8 { kOrderly, kAbrupt };

  template <std::derived_from<Port> Kind>
  static Result<Ref<Kind>> create(int type) {
    Ref<Kind> port = TRY(make_ref<Kind>(type));
    if (type == SOCK_STREAM) TRY(port->stream.initialize());
    return port;
  }

  bool is_datagram() const { return type == SOCK_DGRAM; }
  // Unless the port is for datagrams, its peer stays from when it is connected until it closes.
  Borrowed<Port> peer() const { return peer_.load(acquire); }
  void set_peer(Ref<Port> peer);
  bool has_input() const { return type == SOCK_STREAM ? !stream.empty() : !mailbox.empty(); }
  // The poll bits that do not depend on the peer.
  u32 input_events() const;
  int take_error() { return error.load(relaxed) ? error.exchange(0) : 0; }

  // No more will be received, or may be sent. This does not tell the peer.
  void shut(bool receiving, bool sending);
  void close(Close manner);

  // Connections.
  Result<> listen(unsigned backlog);
  // Makes the two ports peers, and leaves `server` with the listener to be accepted.
  Result<> connect(Port& listener, Ref<Port> server, Blocking& blocking);
  // False if too many connections wait already.
  Result<bool> offer(Port& connection);
  Result<Ref<Port>> accept(Blocking& blocking);
  void refuse_waiting_connections();

  // The common cases on a stream. False if the call must go the long way, having moved nothing.
  bool send_at_once(IoBuffer& from, int flags) {
    Port* other = peer_.load(acquire);
    if (!other || flags & MSG_OOB || send_shut.load(relaxed) || wants_credentials) return false;
    if (other->state != State::kConnected || other->wants_credentials) return false;
    if (!other->stream.add_at_once(from)) return false;
    other->data_arrived();
    return true;
  }
  bool receive_at_once(IoBuffer& to, int flags) {
    if (flags & ~(MSG_DONTWAIT | MSG_NOSIGNAL | MSG_CMSG_CLOEXEC) || wants_credentials)
      return false;
    Port* other = peer_.load(acquire);
    if (!other || !stream.remove_at_once(to, [] { return false; })) return false;
    other->room_made(*this);
    return true;
  }

  // Transfers. The first two are for a connected stream; `target` is how much is worth waiting for.
  Result<size_t> send_bytes(Port& peer, IoBuffer& from, int flags, OwnedParcel& parcel,
                            Blocking& blocking);
  Result<size_t> receive_bytes(Port& peer, IoBuffer& to, Incoming& message, size_t target,
                               Blocking& blocking);
  Result<size_t> receive_datagram(IoBuffer& to, Incoming& message, Blocking& blocking);
  void deliver(Datagram* datagram) {
    mailbox.post(datagram);
    readable.wake_one(kInputReady);
  }
  // What a blocked sender waits for, so that it does not wake for every few bytes.
  bool has_ample_room() const { return stream.has_room(stream.capacity() / 2); }
  void discard_input();

  // MSG_OOB. An urgent byte keeps its place in the stream, as a packet, and the port has a copy of
  // the latest. Other machines get it as an ordinary byte.
  Result<size_t> receive_urgent(IoBuffer& to, Incoming& message);
  bool is_at_urgent_byte();

  // The peer has added to this port's stream, or has taken from its own. It holds no lock.
  virtual void data_arrived() { readable.wake_all(kInputReady); }
  virtual void room_made(Port& peer) {
    if (writable.has_listeners() && peer.has_ample_room()) writable.wake_all(kOutputReady);
  }

  virtual void peer_closed(Close manner) = 0;

  // Read by every transfer, and written seldom.
  const int type;
  std::atomic<State> state = State::kFresh;
  std::atomic<bool> receive_shut = false, send_shut = false;
  bool wants_credentials = false, wants_urgent_inline = false;
  std::atomic<int> error = 0;

 private:
  std::atomic<Port*> peer_ = nullptr;  // counted
  std::atomic<u32> urgent_count_ = 0;  // of those in the stream
  std::atomic<bool> urgent_unread_ = false;
  u8 urgent_byte_ = 0;

 public:
  alignas(kCacheLine) WaitQueue readable;
  alignas(kCacheLine) WaitQueue writable;
  ByteStream stream{Socket::kDefaultBuffer};
  Mailbox mailbox;

 protected:
  explicit Port(int type) : Refcounted(Mode::kEager), type(type) {}

  // The port is closing, and gives up its name.
  virtual void withdraw() = 0;

  virtual void was_shut();

 private:
  bool has_connections() const { return pending_count_.load(acquire) != 0; }
  Ref<Port> next_connection();
  Result<> give(IoBuffer& from, OwnedParcel& parcel, const ucred* sender);
  Result<bool> take(IoBuffer& to, int flags, Delivery& delivery);
  Result<size_t> send_urgent(Port& peer, IoBuffer& from, OwnedParcel& parcel, Blocking& blocking);
  bool pass_urgent_byte(bool peek);
  u32 events_with_urgent_byte() const;

  SpinLock lock_;  // for changes of state, and the pending connections
  unsigned backlog_ = 0;
  std::atomic<unsigned> pending_count_ = 0;
  ListLink<Port> pending_link_;
  List<Port, &Port::pending_link_> pending_;  // counted
};
