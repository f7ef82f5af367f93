// The face that a socket shows to others: its state, and the place where data or connections
// arrive. Names and peers refer to the port, which does not keep the socket open.
//
// Senders and receivers borrow the peer, and take no lock but that of the queue they use.
#pragma once

#include "kernel/ipc/stream/byte_stream.hh"
#include "kernel/net/socket/ancillary.hh"
#include "kernel/net/socket/datagram_queue.hh"

class Sock : public Refcounted {
 public:
  enum class State : u8 { kUnconnected, kConnecting, kConnected, kListening, kClosed };
  // An abrupt close tells the peer ECONNRESET. So does one that leaves data unread.
  enum class Close : u8 { kOrderly, kAbrupt };

  template <std::derived_from<Sock> Kind>
  static Result<Ref<Kind>> create(int type) {
    Ref<Kind> sock = TRY(make_ref<Kind>(type));
    if (type == SOCK_STREAM) TRY(sock->stream.initialize());
    return sock;
  }

  bool is_datagram() const { return type == SOCK_DGRAM; }
  // Unless the port is for datagrams, its peer stays from when it is connected until it closes.
  Borrowed<Sock> peer() const { return peer_.load(acquire); }
  void set_peer(Ref<Sock> peer);
  bool has_input() const { return type == SOCK_STREAM ? !stream.empty() : !datagrams.empty(); }
  // The poll bits that do not depend on the peer.
  u32 input_events() const;
  int take_error() { return error.load(relaxed) ? error.exchange(0) : 0; }
  void report(int failure) {
    error = failure;
    was_shut();
  }

  // No more will be received, or may be sent. This does not tell the peer.
  void shut(bool receiving, bool sending);
  void close(Close manner);

  // Listening.
  // What becomes of a connection that finds the backlog full.
  enum class Overflow : u8 { kDecline, kQueue, kAdmit };
  // The caller goes on to backlog_changed(), once it holds no lock.
  Result<> listen(unsigned backlog);
  void backlog_changed() { has_requests_.load(relaxed) ? admit_requests() : writable.wake_all(0); }
  // Returns whether the connection is made.
  Result<bool> offer(Sock& connection, Overflow overflow);
  // The caller goes on to backlog_changed(), or else to put_back().
  Result<Ref<Sock>> accept(Blocking& blocking);
  void put_back(Ref<Sock> connection);
  void end_deferrals(Nanoseconds now);
  void refuse_waiting_connections();
  unsigned backlog() const { return backlog_; }
  unsigned pending_count() const { return pending_count_.load(relaxed); }
  bool backlog_is_full() const { return pending_count() > backlog_; }
  void for_each_pending(auto visit) {
    Holding holding(lock_);
    for (Sock& connection : pending_) visit(connection);
  }

  // Connecting. Both make the two ports peers, and leave `server` with the listener. If its backlog
  // is full the first waits, and the second leaves this port connecting.
  Result<> connect(Sock& listener, Ref<Sock> server, Blocking& blocking);
  Result<> request(Sock& listener, Ref<Sock> server);
  void finish_connecting();
  virtual void fail_to_connect(int reason);
  // For the peer of a port that is connecting. False if it is too late.
  virtual bool cancel_request();

  // The common cases on a stream. False if the call must go the long way, having moved nothing.
  bool send_at_once(IoBuffer& from, int flags) {
    Sock* other = peer_.load(acquire);
    if (!other || flags & (MSG_OOB | MSG_FASTOPEN) || send_shut.load(relaxed) || needs_slow_path)
      return false;
    if (other->state != State::kConnected || other->needs_slow_path) return false;
    if (!other->stream.add_at_once(from)) return false;
    other->data_arrived();
    return true;
  }
  bool receive_at_once(IoBuffer& to, int flags) {
    if (flags & ~(MSG_DONTWAIT | MSG_NOSIGNAL | MSG_CMSG_CLOEXEC) || wants_credentials)
      return false;
    Sock* other = peer_.load(acquire);
    if (!other || !stream.remove_at_once(to, [] { return false; })) return false;
    other->room_made(*this);
    return true;
  }

  // Transfers. The first two are for a connected stream; `target` is how much is worth waiting for.
  Result<size_t> send_bytes(Sock& peer, IoBuffer& from, int flags, OwnedParcel& parcel,
                            Blocking& blocking);
  Result<size_t> receive_bytes(Sock& peer, IoBuffer& to, IncomingMessage& message, size_t target,
                               Blocking& blocking);
  Result<size_t> receive_datagram(IoBuffer& to, IncomingMessage& message, Blocking& blocking);
  void deliver(Datagram* datagram) {
    if (timestamp_option) [[unlikely]]
      datagram->arrival = wall_clock_now();
    datagrams.post(datagram);
    readable.wake_one(kInputReady);
  }
  // What a blocked sender waits for, so that it does not wake for every few bytes.
  bool has_ample_room() const { return stream.has_room(stream.capacity() / 2); }
  void discard_input();

  // MSG_OOB. An urgent byte keeps its place in the stream, as a packet, and the port has a copy of
  // the latest. Other machines get it as an ordinary byte.
  Result<size_t> receive_urgent(IoBuffer& to, IncomingMessage& message);
  bool is_at_urgent_byte();
  bool has_urgent_byte() const { return urgent_count_.load(relaxed); }
  u32 size_before_urgent_byte();

  // The peer has added to this port's stream, or has taken from its own. It holds no lock.
  virtual void data_arrived() { readable.wake_all(kInputReady); }
  virtual void room_made(Sock& peer) {
    if (writable.has_listeners() && (peer.has_ample_room() || state == State::kClosed))
      writable.wake_all(kOutputReady);
  }

  virtual void peer_closed(Close manner) = 0;
  // What a receiver learns of a stream's other end. TCP tells nothing.
  virtual std::span<const u8> name_as_sender() const { return {}; }

  // Read by every transfer, and written seldom.
  const int type;
  std::atomic<State> state = State::kUnconnected;
  std::atomic<bool> receive_shut = false, send_shut = false;
  bool wants_credentials = false, wants_urgent_inline = false;
  bool needs_slow_path = false;  // what it sends, or is sent, must go the long way
  bool adds_control = false;     // describe() has more to give than an address
  u8 timestamp_option = 0;       // SO_TIMESTAMP, SO_TIMESTAMPNS or none
  std::atomic<int> error = 0;

 private:
  std::atomic<Sock*> peer_ = nullptr;  // counted
  std::atomic<u32> urgent_count_ = 0;  // of those in the stream
  std::atomic<bool> urgent_unread_ = false;
  u8 urgent_byte_ = 0;

 public:
  alignas(kCacheLine) WaitQueue readable;
  alignas(kCacheLine) WaitQueue writable;
  ByteStream stream{Socket::kDefaultBuffer};
  DatagramQueue datagrams;

  // Of the socket, and zero until there is one.
  u64 inode_number = 0;
  u32 user = 0;
  u32 last_census = 0;             // see kernel/net/socket/sock_walk.hh
  Nanoseconds deferred_until = 0;  // of a connection that accept() should see only with input

 protected:
  explicit Sock(int type) : Refcounted(Mode::kEager), type(type) {}

  // The port is closing, and gives up its name.
  virtual void unbind() = 0;

  virtual void was_shut();
  // Gives a receiver the address of a datagram's sender, and its control messages.
  virtual Result<> describe(const Datagram& datagram, IncomingMessage& message) const;
  void add_timestamp(const Datagram& datagram, IncomingMessage& message) const;
  void stop_deferring();

 private:
  bool has_connections() const { return pending_count_.load(acquire) != 0; }
  bool takes_connections() const { return state == State::kListening && !receive_shut; }
  Result<> await_backlog(Blocking& blocking);
  Result<> begin_connecting(Sock& server);
  void admit(Sock& connection);
  void add_pending(Sock& connection);
  void admit_requests();
  void refuse_request(int reason);
  Ref<Sock> next_connection();
  Result<size_t> copy_out(Datagram& datagram, IoBuffer& to, IncomingMessage& message,
                          Delivery& delivery);
  Result<> give(IoBuffer& from, OwnedParcel& parcel, const ucred* sender);
  Result<bool> take(IoBuffer& to, int flags, Delivery& delivery);
  Result<size_t> send_urgent(Sock& peer, IoBuffer& from, OwnedParcel& parcel, Blocking& blocking);
  bool pass_urgent_byte(bool peek);
  u32 events_with_urgent_byte() const;

  SpinLock lock_;  // for changes of state, and the connections that wait
  unsigned backlog_ = 0, deferred_count_ = 0;
  std::atomic<unsigned> pending_count_ = 0;
  std::atomic<bool> has_requests_ = false;
  std::atomic<Sock*> listener_ = nullptr;  // while this is one of its requests, or is deferred
  ListLink<Sock> waiting_link_;
  List<Sock, &Sock::waiting_link_> pending_, requests_, deferred_;  // counted
};
