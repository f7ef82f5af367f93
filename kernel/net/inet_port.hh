// The port of a TCP or UDP socket, and the table of those that are bound.
//
// Lookups take no lock. Each core picks ephemeral numbers that fall in buckets of its own.
#pragma once

#include "kernel/ipc/socket/port.hh"
#include "kernel/net/endpoint.hh"

class InetPort : public Port {
 public:
  // What the socket's options say, for whoever sees only the port.
  struct Settings {
    bool reuses_address = false, reuses_port = false;
    bool keeps_alive = false;
    u8 time_to_live = 64, type_of_service = 0;
    int no_delay = 0, idle_seconds = 7200, probe_seconds = 75, probes = 9;
  };

  // The listener, or the UDP port, that should have what `from` sends to `to`.
  static Borrowed<InetPort> find(int type, Endpoint to, Endpoint from);

  bool bound() const { return bound_.load(acquire); }
  u32 bound_address() const { return bound_address_; }
  // Number zero asks for any free one. EINVAL if the port is bound already.
  Result<> bind(Endpoint wanted);
  Result<> bind_if_unbound() { return bound() ? Result<>() : bind({}); }
  // EADDRINUSE if a port that shares the number listens already.
  Result<> listen_alone(unsigned backlog);
  void stop_listening();
  void fail_to_connect(int reason);
  void peer_closed(Close manner) override;
  // For a port of the uplink's.
  virtual void peer_settings_changed() {}

  Endpoint local, remote;
  Settings settings;

 protected:
  explicit InetPort(int type) : Port(type) {}

 private:
  void withdraw() override;
  bool clashes_with(const InetPort& other, Endpoint wanted, bool may_share) const;
  bool is_taken(Endpoint wanted, bool may_share) const;
  bool claim(Endpoint wanted, bool may_share);
  bool claim_ephemeral(u32 address);
  Result<> open_to_uplink();

  std::atomic<bool> bound_ = false, binding_ = false, open_to_uplink_ = false;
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
