// The interface that leads to other machines, and which addresses are this one's.
#pragma once

#include "kernel/arch/cpu/core.hh"
#include "kernel/dev/net/card.hh"
#include "kernel/net/interface/abi.hh"

class NetworkInterface {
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
  virtual u32 netmask() const = 0;
  virtual HardwareAddress hardware_address() const = 0;

  // The rest take the one lock of the network stack, so the caller holds none.
  virtual Status status() = 0;
  virtual void configure(const Settings& settings) = 0;

 protected:
  ~NetworkInterface() = default;
};

// Null if the machine has no network card.
inline NetworkInterface* ethernet;

inline bool is_local_address(u32 address) {
  return is_loopback(address) || (ethernet && address == ethernet->address());
}

inline bool is_broadcast(u32 address) {
  if (is_loopback(address)) return address == kLoopbackBroadcast;
  if (address == INADDR_BROADCAST) return true;
  u32 hosts = ethernet && ethernet->address() ? ~ethernet->netmask() : 0;
  return hosts > 1 && address == (ethernet->address() | hosts);
}

// Whether a packet goes by the loopback interface. A broadcast does if it comes from there.
inline bool uses_loopback(u32 from, u32 to) { return is_loopback(from) || is_local_address(to); }

inline int mtu_to(u32 address) {
  return is_local_address(address) ? UINT16_MAX : NetworkInterface::kMtu;
}

// What each core has sent by the loopback interface. A write to a TCP socket counts as one frame.
extern PerCore<NetworkInterface::Traffic> loopback_traffic;
inline void count_loopback_traffic(size_t bytes) {
  NetworkInterface::Traffic& traffic = *loopback_traffic;
  traffic.bytes += bytes, traffic.frames++;
}
