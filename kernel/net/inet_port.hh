// The port of a TCP or UDP socket, and the table of those that are bound.
//
// Lookups take no lock. Each core picks ephemeral numbers that fall in buckets of its own.
#pragma once

#include "kernel/ipc/socket/port.hh"
#include "kernel/net/abi.hh"
#include "kernel/net/ipv6.hh"

class InetPort : public Port {
 public:
  static constexpr unsigned kBuckets = 2 * kMaxCores;

  // What the socket's options say, for whoever sees only the port.
  struct Settings {
    bool reuses_address = false, reuses_port = false;
    bool keeps_alive = false, wants_errors = false;
    u8 time_to_live = 64, type_of_service = 0;
    int no_delay = 0, idle_seconds = 7200, probe_seconds = 75, probes = 9;
    int patience_milliseconds = 0;  // for an acknowledgement; zero leaves it to the stack
    bool is_ipv6 = false;
    bool is_lite = false;  // UDP-Lite, which has port numbers of its own
    ipv6::Options ipv6;
  };

  // The listener, or the UDP port, that should have what `from` sends to `to`.
  static Borrowed<InetPort> find(int type, Endpoint to, Endpoint from, bool lite = false);

  static void for_each_bound(auto visit) {
    for (unsigned number = 0; number < kBuckets; number++) {
      for (InetPort* port = first_bound(number); port; port = port->next_bound_.load(acquire))
        visit(*port);
    }
  }

  // As the port's own family writes it.
  void describe(Endpoint endpoint, SocketAddress& address) const {
    if (settings.is_ipv6) return address.assign(bytes_of(ipv6::raw(endpoint)));
    address.assign(bytes_of(endpoint.raw()));
  }
  // A datagram for this port, which records its sender as recvfrom reports it.
  Result<Datagram*> create_datagram(Endpoint from, size_t size, ipv6::Marks marks = {}) const {
    if (!settings.is_ipv6) return Datagram::create(bytes_of(from.raw()), size);
    return Datagram::create(bytes_of(ipv6::Envelope{ipv6::raw(from), marks}), size);
  }
  // Whether the address is of a version of IP that the port speaks.
  bool speaks(u32 address) const {
    return address == kIpv6Loopback ? settings.is_ipv6 : !settings.ipv6.only;
  }

  TcpState tcp_state() const;
  u32 user() const { return user_; }
  bool bound() const { return bound_.load(acquire); }
  u32 bound_address() const { return bound_address_; }
  // Number zero asks for any free one. EINVAL if the port is bound already.
  Result<> bind(Endpoint wanted);
  Result<> bind_if_unbound() { return bound() ? Result<>() : bind({}); }
  // EADDRINUSE if a port that shares the number listens already.
  Result<> listen_alone(unsigned backlog);
  void stop_listening();
  void fail_to_connect(int reason);
  void break_off(int reason);
  // Nobody was there for a datagram that this port sent.
  void note_refusal(Endpoint to);
  void peer_closed(Close manner) override;
  // For a port of the uplink's.
  virtual void peer_settings_changed() {}

  Endpoint local, remote;
  Settings settings;

 protected:
  explicit InetPort(int type) : Port(type) {}

 private:
  // The first in the bucket for a port number.
  static InetPort* first_bound(u16 number);
  void withdraw() override;
  // Whether the port would have what is sent to `address`, if it were bound to `bound`.
  bool covers(u32 bound, u32 address) const { return bound ? bound == address : speaks(address); }
  bool clashes_with(const InetPort& other, Endpoint wanted, bool may_share) const;
  bool is_taken(Endpoint wanted, bool may_share) const;
  bool claim(Endpoint wanted, bool may_share);
  bool claim_ephemeral(u32 address);

  std::atomic<bool> bound_ = false, binding_ = false;
  u32 user_ = 0;                    // who bound it
  u32 bound_address_ = INADDR_ANY;  // connecting narrows `local`, but not this
  std::atomic<InetPort*> next_bound_ = nullptr;
};

// A port that belongs to a socket on this machine.
class LocalPort final : public InetPort, public SlabAllocated<LocalPort> {
 public:
  explicit LocalPort(int type) : InetPort(type) {}

  // The port for this listener's end of a new connection.
  static Result<Ref<LocalPort>> spawn(const InetPort& listener, Endpoint local, Endpoint remote);
};
