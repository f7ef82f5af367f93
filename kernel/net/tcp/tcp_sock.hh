// One end of a TCP connection, or a listener.
//
// Between two sockets on this machine there are no packets: each sock is the other's peer, and
// writes into its stream. For a connection to another machine the peer is a stand-in, which passes
// the bytes to and from the network stack. The states that TCP defines are worked out on demand.
#pragma once

#include "kernel/net/inet/inet_sock.hh"
#include "kernel/net/interface/interface.hh"
#include "kernel/net/socket/accept_queue.hh"
#include "kernel/net/socket/receive_stream.hh"

// The states of TCP that a program can see here, as Linux numbers them.
enum TcpState : u8 {
  kTcpEstablished = 1,
  kTcpSynSent = 2,
  kTcpFinWait2 = 5,
  kTcpClose = 7,
  kTcpCloseWait = 8,
  kTcpListen = 10
};

class TcpSock : public StreamSock<InetSock> {
 public:
  static constexpr u32 kDefaultWindow = 131072;  // as on Linux
  // To other machines. It fits any path, so the path's MTU need not be known.
  static constexpr u16 kIpv6Segment = 1220;

  // What the socket's options say, for whoever sees only the sock.
  struct TcpSettings {
    bool keeps_alive = false, lingers = false, no_delay = false, corked = false;
    bool delays_acknowledgements = false, asks_for_cubic = false;
    u8 probes = 9;
    u16 idle_seconds = 7200, probe_seconds = 75, deferral_seconds = 0;
    u16 largest_segment = 0;            // zero leaves it to the stack
    u32 user_timeout_milliseconds = 0;  // for an acknowledgement; likewise
    u32 window = kDefaultWindow, send_buffer = 0;
  };

  // How far the bytes that a TCP socket has written to this sock have got.
  struct Progress {
    u32 unsent = 0, in_flight = 0;
    u32 window = 0, congestion_window = 0;
    u8 retransmissions = 0;
    Nanoseconds round_trip = 0, timeout = 0;
  };

  static Result<Ref<TcpSock>> create();
  // The listener that should have what `from` sends to `to`.
  static Borrowed<TcpSock> find_listener(const Endpoint& to, const Endpoint& from) {
    return static_cast<TcpSock*>(find(SOCK_STREAM, to, from).get());
  }

  Borrowed<TcpSock> peer() const { return peer_as<TcpSock>(); }
  TcpState tcp_state() const;
  // An accepted connection has its listener's, and like most remote ones is not in the table.
  bool has_port() const final { return bound() || tcp_state() != kTcpClose; }
  Result<> bind(Endpoint wanted) final;
  // What has reached the socket, and what it has written that has not reached the other.
  u32 unread() const;
  u32 unacknowledged() const {
    Borrowed<TcpSock> other = peer();
    return other ? other->outstanding() : 0;
  }
  void count_sent(size_t bytes) const {
    if (has_local_peer) count_loopback_traffic(bytes);
  }

  // Listening: see listen.cc. The first two, and note_accepted(), may sleep.
  Result<> listen(unsigned backlog);
  void stop_listening();
  // The sock for this listener's end of a new connection.
  Result<Ref<TcpSock>> spawn(Endpoint own, Endpoint other) const;
  // What becomes of a connection that finds the backlog full.
  // Those from other machines, which alone are admitted, have no order among them.
  enum class Overflow : u8 { kWait, kAdmit };
  // Returns whether the connection is made.
  Result<bool> offer(TcpSock& connection, Overflow overflow);
  // A connection has left the accept queue for good.
  void note_accepted(Blocking& blocking);
  // Returns false once no more are due.
  bool end_some_deferrals(Nanoseconds now);

  // Connecting. With a full backlog, the first leaves this sock connecting.
  Result<> connect_locally();
  void fail_to_connect(int reason);
  // For the peer of a sock that is connecting. False if it is too late.
  virtual bool cancel_request();

  // The other end has sent all that it will.
  void end_input();
  void reset(int reason);
  // Forgets how an earlier connection, or an attempt at one, has ended.
  void clear_shutdown();

  // These are asked of a socket's peer. The first takes no lock.
  virtual u32 outstanding() const;
  virtual Progress progress();
  virtual void peer_settings_changed();

  bool has_local_peer = false;
  TcpSettings tcp;
  alignas(kCacheLine) ListLink<TcpSock> accept_link;
  AcceptQueue<TcpSock> accept_queue{*this};

 protected:
  void peer_closed(Close manner) override;
  void state_changed() override {
    InetSock::state_changed();
    accept_queue.wake_acceptors();
  }
  void stop_deferring();

 private:
  // A listener's connections that are not yet in its accept queue. All are counted.
  struct Waiting {
    List<TcpSock, &TcpSock::accept_link> requests, deferred;
    unsigned deferred_count = 0;
  };
  void admit(Waiting& waiting, Ref<TcpSock> connection);
  void end_deferral(Waiting& waiting, TcpSock& connection);
  void admit_requests();
  void refuse_request(int reason);
  bool refuse_some_connections() final;
  void add_waiting_connections(SockSnapshot& snapshot) final { accept_queue.add_to(snapshot); }
  bool prefers_this_core() const final {
    return acceptor_core_.load(relaxed) == this_core() && !accept_queue.has_waiting_here();
  }
  bool is_taken_by_connection(Endpoint wanted) const final;
  void note_vacated() const;
  void unbind() final;

  Guarded<Waiting> waiting_;
  std::atomic<bool> has_requests_ = false;
  bool has_accepted_ = false;
  std::atomic<u16> acceptor_core_ = 0;  // with SO_REUSEPORT, where it was last used
  std::atomic<bool> has_ended_input_ = false, was_reset_ = false;
  std::atomic<TcpSock*> listener_ = nullptr;  // while this is in its `waiting_`
  Nanoseconds deferred_until_ = 0;
};

// Starts to connect a sock, whose addresses are set, to another machine. If the sock is not bound,
// this chooses its port, which is then in no table but the stack's. It may sleep. The network stack
// sets this when it starts `ethernet`.
inline Result<> (*connect_remotely)(TcpSock& sock);
