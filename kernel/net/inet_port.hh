// The port of a TCP or UDP socket, and the table of those that are bound.
//
// Lookups take no lock. Each core picks ephemeral numbers that fall in buckets of its own.
#pragma once

#include "kernel/ipc/socket/port.hh"
#include "kernel/net/abi.hh"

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
  };

  // The listener, or the UDP port, that should have what `from` sends to `to`.
  static Borrowed<InetPort> find(int type, Endpoint to, Endpoint from);

  static void for_each_bound(auto visit) {
    for (unsigned number = 0; number < kBuckets; number++) {
      for (InetPort* port = first_bound(number); port; port = port->next_bound_.load(acquire))
        visit(*port);
    }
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

// A datagram that records its sender as recvfrom reports it.
inline Result<Datagram*> create_datagram(Endpoint from, size_t size) {
  return Datagram::create(bytes_of(from.raw()), size);
}
