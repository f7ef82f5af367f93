// The protocol's side of a socket, as Linux's `struct sock` is: its state, its peer and the queues
// on which its users wait. Names and peers refer to the sock, which does not keep the socket open.
//
// Each kind adds only what it needs, first its family's addresses and then its input:
//
//   Sock -> UnixSock -> StreamSock<> or DatagramSock<>
//        -> InetSock -> StreamSock<> -> TcpSock
//                    -> DatagramSock<> -> UdpSock
//
// A sock's peer is of the same kind. Senders and receivers borrow it, and take no lock but that of
// the queue which they use.
#pragma once

#include "kernel/ipc/stream/byte_stream.hh"
#include "kernel/ipc/wait/blocking.hh"
#include "kernel/net/address/abi.hh"

inline constexpr u32 kDefaultSocketBuffer = 212992;  // as on Linux

inline constexpr ucred kNoIdentity = {0, ~0U, ~0U};

class SockSnapshot;

class Sock : public Refcounted {
 public:
  enum class State : u8 { kUnconnected, kConnecting, kConnected, kListening, kClosed };
  // An abrupt close tells the peer ECONNRESET. So does one that leaves data unread.
  enum class Close : u8 { kOrderly, kAbrupt };

  bool is_datagram() const { return type == SOCK_DGRAM; }
  // Unless the sock is for datagrams, its peer stays from when it is connected until it closes.
  Borrowed<Sock> peer() const { return peer_as<Sock>(); }
  void set_peer(Ref<Sock> peer);

  // The poll bits that depend on neither the input nor the peer.
  u32 state_events() const {
    u32 events = error ? POLLERR : 0;
    return receive_shut ? events | kInputReady | POLLRDHUP | (send_shut ? POLLHUP : 0) : events;
  }
  int take_error() { return error.load(relaxed) ? error.exchange(0) : 0; }
  void report(int failure) {
    error = failure;
    state_changed();
  }

  // EINVAL unless it is unconnected, or listens already.
  Result<> start_listening();
  // `server` is the listener's end of the new connection, and gets this sock as its peer.
  Result<> begin_connecting(Sock& server);
  void finish_connecting();
  // No more will be received, or may be sent. This does not tell the peer.
  void shut(bool receiving, bool sending);
  void close(Close manner);

  // Whether the receiver has said that it will take no more. What came before is then in its queue.
  bool has_ended() const { return receive_shut.load(acquire); }  // pairs with shut()
  virtual bool has_input() const = 0;
  virtual void discard_input() = 0;
  // A listener refuses a few of the connections that wait for it. False once there are none.
  virtual bool refuse_some_connections() { return false; }
  virtual void add_waiting_connections(SockSnapshot& /*snapshot*/) {}

  // The peer has added to this sock's stream, or has taken from its own. It holds no lock.
  virtual void data_ready() { readable.wake_all(kInputReady); }
  virtual void write_space(const ByteStream& drained) {
    if (writable.has_listeners() && (drained.is_half_empty() || state == State::kClosed))
      writable.wake_all(kOutputReady);
  }
  // What a receiver learns of a stream's other end. TCP tells nothing.
  virtual std::span<const u8> name_as_sender() const { return {}; }

  // Read by every transfer, and written seldom.
  const int type;
  std::atomic<State> state = State::kUnconnected;
  bool wants_credentials = false;  // SO_PASSCRED
  bool needs_slow_path = false;    // for what it sends, or is sent
  std::atomic<int> error = 0;

  // Of the socket, and zero until there is one.
  u32 user = 0;
  u64 inode_number = 0;

 private:
  std::atomic<Sock*> peer_ = nullptr;  // counted

 public:
  // A line for each direction.
  alignas(kCacheLine) WaitQueue readable;
  std::atomic<bool> receive_shut = false;
  alignas(kCacheLine) WaitQueue writable;
  std::atomic<bool> send_shut = false;

 protected:
  explicit Sock(int type) : Refcounted(Mode::kEager), type(type) {}

  template <class Kind>
  Borrowed<Kind> peer_as() const {
    return static_cast<Kind*>(peer_.load(acquire));  // pairs with set_peer()
  }

  // The sock is closing, and gives up its name.
  virtual void unbind() {}
  virtual void peer_closed(Close /*manner*/) {}
  // Wakes all who wait for it.
  virtual void state_changed();

 private:
  friend class SockSnapshot;
  bool in_snapshot_ = false;
  ListLink<Sock> snapshot_link_;
};
