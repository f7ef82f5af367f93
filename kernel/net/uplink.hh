// The way to other machines. Traffic that stays on this one never comes here.
#pragma once

#include "kernel/drivers/net/card.hh"
#include "kernel/net/inet_port.hh"

class Uplink {
 public:
  struct Settings {
    u32 address = 0, netmask = 0, gateway = 0;
    bool up = false;
    bool operator==(const Settings&) const = default;
  };
  struct Traffic {
    u64 bytes = 0, frames = 0, dropped = 0;
  };
  struct Status {
    Settings settings;
    bool has_link = false;
    std::array<u32, 2> name_servers{};
    Traffic received, sent;
  };
  static constexpr int kMtu = 1500;

  // Zero until the interface has one.
  virtual u32 address() const = 0;
  virtual HardwareAddress hardware_address() const = 0;

  // The rest take the one lock of the network stack, so the caller holds none.
  virtual Status status() = 0;
  virtual void configure(const Settings& settings) = 0;
  // Starts to connect a fresh port, whose endpoints are set.
  virtual Result<> connect(InetPort& port) = 0;
  virtual Result<> send(const InetPort& from, Endpoint to, std::span<const u8> payload) = 0;

 protected:
  ~Uplink() = default;
};

// Null if the machine has no network card.
inline Uplink* uplink;

// At boot, before there is an address space. It is absent from a kernel built without lwIP.
[[gnu::weak]] void start_uplink();

inline bool is_own_address(u32 address) {
  return is_loopback(address) || (uplink && address == uplink->address());
}
