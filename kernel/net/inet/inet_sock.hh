// The port of a TCP or UDP socket, and the table of those that are bound.
//
// Lookups take no lock. Each core picks ephemeral numbers that fall in buckets of its own.
#pragma once

#include "kernel/net/address/ipv6.hh"
#include "kernel/net/inet/control_messages.hh"
#include "kernel/net/interface/abi.hh"
#include "kernel/net/socket/sock.hh"

class InetSock : public Sock {
 public:
  static constexpr unsigned kBuckets = 2 * kMaxCores;
  static constexpr u32 kDefaultWindow = 131072;  // as on Linux

  // What the socket's options say, for whoever sees only the port.
  struct Settings {
    struct Version {
      IpFields ip;
      ReceiveOptions receive_options;
      bool wants_errors = false;
    };
    const Version& version_for(u32 address) const { return address == kIpv6Loopback ? ipv6 : ipv4; }

    Version ipv4, ipv6;
    bool is_ipv6 = false, is_ipv6_only = false;
    bool is_lite = false;  // UDP-Lite, which has port numbers of its own
    bool reuses_address = false, reuses_port = false;

    // The rest are TCP's.
    bool keeps_alive = false, lingers = false, no_delay = false, corked = false;
    bool delays_acknowledgements = false, asks_for_cubic = false;
    u8 probes = 9;
    u16 idle_seconds = 7200, probe_seconds = 75, deferral_seconds = 0;
    u16 largest_segment = 0;            // zero leaves it to the stack
    u32 user_timeout_milliseconds = 0;  // for an acknowledgement; likewise
    u32 window = kDefaultWindow, send_buffer = 0;
  };

  // How far the bytes that a TCP socket has written to this port have got.
  struct Progress {
    u32 unsent = 0, in_flight = 0;
    u32 window = 0, congestion_window = 0;
    u8 retransmissions = 0;
    Nanoseconds round_trip = 0, timeout = 0;
  };

  // The listener, or the UDP port, that should have what `from` sends to `to`.
  static Borrowed<InetSock> find(int type, Endpoint to, Endpoint from, bool lite = false);

  static void for_each_bound(auto visit) {
    for (unsigned number = 0; number < kBuckets; number++) {
      for (InetSock* sock = first_bound(number); sock; sock = sock->next_bound_.load(acquire))
        visit(*sock);
    }
  }

  // As the port's own family writes it.
  void write_address(Endpoint endpoint, SocketAddress& address) const {
    if (settings.is_ipv6) return address.assign(bytes_of(ipv6::raw(endpoint)));
    address.assign(bytes_of(endpoint.raw()));
  }
  Result<> prepare_address(Endpoint endpoint, AddressOut& out) const {
    if (settings.is_ipv6) return out.prepare(bytes_of(ipv6::raw(endpoint)));
    return out.prepare(bytes_of(endpoint.raw()));
  }
  // Whether the address is of a version of IP that the port speaks.
  bool speaks(u32 address) const {
    return address == kIpv6Loopback ? settings.is_ipv6 : !settings.is_ipv6_only;
  }

  bool bound() const { return bound_.load(acquire); }
  // An accepted connection has its listener's, and is in no table.
  bool has_port() const { return bound() || tcp_state() != kTcpClose; }
  u32 bound_address() const { return bound_address_; }
  // Number zero asks for any free one. EINVAL if the port has a number already.
  Result<> bind(Endpoint wanted);
  Result<> bind_if_unbound() { return bound() ? Result<>() : bind({bound_address_}); }
  // For a port that is no longer connected. False if the program chose its number, which it keeps.
  bool give_up_ephemeral();

  // TCP.
  InetSock* inet_peer() const { return static_cast<InetSock*>(peer().get()); }
  TcpState tcp_state() const;
  // What has reached the socket, and what it has written that has not reached the other.
  u32 unread() const;
  u32 unacknowledged() const { return peer() ? inet_peer()->outstanding() : 0; }
  // EADDRINUSE if a port that shares the number listens already.
  Result<> listen_alone(unsigned backlog);
  void stop_listening();
  void fail_to_connect(int reason) override;
  // The other end has sent all that it will, or the connection is reset.
  void end_input();
  void reset(int reason);
  void peer_closed(Close manner) override;
  // Forgets how an earlier connection, or an attempt at one, has ended.
  void refresh();

  // These are asked of a TCP socket's peer. Only the second may take the lock of the network stack.
  virtual u32 outstanding() const;
  virtual Progress progress();
  virtual void peer_settings_changed();

  Endpoint local, remote;
  Settings settings;
  bool has_local_peer = false;
  bool has_accepted = false;

 protected:
  explicit InetSock(int type) : Sock(type) {}

  // Visits each listener, or each UDP port, that would have what `from` sends to `to`.
  static void for_each_receiver(int type, Endpoint to, Endpoint from, bool lite, auto visit) {
    for_each_numbered(to.port, [&](InetSock& sock) {
      if (sock.type != type || sock.settings.is_lite != lite) return;
      if (!sock.covers(sock.bound_address_, to.address)) return;
      State state = sock.state;
      if (type == SOCK_STREAM ? state == State::kListening
                              : state != State::kConnected || sock.hears(from))
        visit(sock);
    });
  }

 private:
  // The first in the bucket for a port number.
  static InetSock* first_bound(u16 number);
  // A port that is bound anew under a reader leads it into another bucket, and it starts again.
  static void for_each_numbered(u16 number, auto visit) {
    for (InetSock* sock = first_bound(number); sock;) {
      if (sock->number_.load(relaxed) == number) visit(*sock);
      InetSock* next = sock->next_bound_.load(acquire);  // pairs with claim()
      bool has_moved = (sock->number_.load(relaxed) ^ number) % kBuckets;
      sock = has_moved ? first_bound(number) : next;
    }
  }
  void unbind() override;
  // Whether the port would have what is sent to `address`, if it were bound to `bound`.
  bool covers(u32 bound, u32 address) const { return bound ? bound == address : speaks(address); }
  bool hears(Endpoint from) const {
    return remote.address == from.address && (remote.port == from.port || !remote.port);
  }
  bool clashes_with(const InetSock& other, u32 address, bool may_share) const;
  bool is_taken(Endpoint wanted, bool may_share) const;
  bool is_taken_by_connection(Endpoint wanted) const;
  bool claim(Endpoint wanted, bool may_share);
  bool claim_ephemeral(u32 address);

  friend class LocalPort;
  std::atomic<bool> bound_ = false, binding_ = false;
  bool is_ephemeral_ = false;
  std::atomic<bool> has_ended_input_ = false, was_reset_ = false;
  std::atomic<u16> number_ = 0;     // in the table
  u32 bound_address_ = INADDR_ANY;  // connecting narrows `local`, but not this
  std::atomic<InetSock*> next_bound_ = nullptr;
};

// The port of a TCP socket on this machine.
class LocalPort final : public InetSock, public SlabAllocated<LocalPort> {
 public:
  explicit LocalPort(int type) : InetSock(type) {}

  // The port for this listener's end of a new connection.
  static Result<Ref<InetSock>> spawn(const InetSock& listener, Endpoint local, Endpoint remote);
};
