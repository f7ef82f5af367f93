// The way to other machines. Traffic that stays on this one never comes here.
//
// Every function takes the one lock of the network stack, so the caller holds none.
#pragma once

#include "kernel/net/inet_port.hh"

class Uplink {
 public:
  struct Settings {
    u32 address = 0, netmask = 0, gateway = 0;
    bool up = false;
    bool operator==(const Settings&) const = default;
  };
  static constexpr int kMtu = 1500;

  // It takes no lock. Zero until the interface has one.
  virtual u32 address() const = 0;
  virtual std::array<u8, 6> hardware_address() const = 0;
  virtual Settings settings() = 0;
  virtual void configure(const Settings& settings) = 0;

  // Lets connections or datagrams for a port number in, until it has been closed as often.
  virtual Result<> open_number(int type, u16 number) = 0;
  virtual void close_number(int type, u16 number) = 0;

  // Starts to connect a fresh port, whose endpoints are set.
  virtual Result<> connect(InetPort& port) = 0;
  virtual Result<> send(const InetPort& from, Endpoint to, std::span<const u8> payload) = 0;

 protected:
  ~Uplink() = default;
};

// Null if the machine has no network card.
inline Uplink* uplink;

// At boot. It is absent from a kernel that was built without lwIP.
[[gnu::weak]] void start_uplink();

inline bool is_own_address(u32 address) {
  return is_loopback(address) || (uplink && address == uplink->address());
}
