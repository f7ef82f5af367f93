// The interface that leads to other machines, and which addresses are this one's.
#pragma once

#include "kernel/arch/cpu/core.hh"
#include "kernel/dev/net/card.hh"
#include "kernel/net/interface/abi.hh"
#include "kernel/sync/seqlock.hh"

class NetworkInterface {
 public:
  struct Settings {
    u32 address = 0, netmask = 0, gateway = 0;
    bool up = false;
    // The first is link-local. Each is on a network of 64 bits.
    std::array<IpAddress, 4> ipv6_addresses{};
    IpAddress ipv6_gateway;

    // The address to send from. False if there is no way to there.
    IpAddress ipv6_source_for(IpAddress destination) const;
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

  // These write nothing. An address is zero until the interface has one.
  u32 address() const { return address_.load(relaxed); }
  u32 netmask() const { return netmask_.load(relaxed); }
  Settings settings() {
    return settings_.read([](const Settings& settings) { return settings; });
  }
  bool has_ipv6_address(IpAddress address) {
    return settings_.read([&](const Settings& settings) {
      return std::ranges::count(settings.ipv6_addresses, address) > 0;
    });
  }
  virtual HardwareAddress hardware_address() const = 0;

  // The rest take locks of the network stack, so the caller holds none.
  virtual Status status() = 0;
  virtual void configure(const Settings& settings) = 0;
  // Whether a TCP connection that this machine has opened to another has this local port.
  virtual bool has_connection_from(u16 port) = 0;

 protected:
  ~NetworkInterface() = default;
  void publish(const Settings& settings) {
    *settings_.lock() = settings;
    netmask_ = settings.netmask, address_ = settings.address;
  }

 private:
  std::atomic<u32> address_ = 0, netmask_ = 0;
  SeqGuarded<Settings> settings_;
};

// Null if the machine has no network card.
inline NetworkInterface* ethernet;

inline bool is_local_address(IpAddress address) {
  if (is_loopback(address)) return true;
  if (!ethernet) return false;
  return address.is_ipv6() ? ethernet->has_ipv6_address(address) : address == ethernet->address();
}

inline bool is_broadcast(IpAddress of_either_version) {
  u32 address = of_either_version.ipv4();
  if (is_loopback(address)) return address == kLoopbackBroadcast;
  if (address == INADDR_BROADCAST) return true;
  u32 hosts = ethernet && ethernet->address() ? ~ethernet->netmask() : 0;
  return hosts > 1 && address == (ethernet->address() | hosts);
}

// Whether a packet goes by the loopback interface. A broadcast does if it comes from there.
inline bool uses_loopback(IpAddress from, IpAddress to) {
  return is_loopback(from) || is_local_address(to);
}

inline int mtu_to(IpAddress address) {
  return is_local_address(address) ? UINT16_MAX : NetworkInterface::kMtu;
}

// What each core has sent by the loopback interface. A write to a TCP socket counts as one frame.
extern PerCore<NetworkInterface::Traffic> loopback_traffic;
inline void count_loopback_traffic(size_t bytes) {
  NetworkInterface::Traffic& traffic = *loopback_traffic;
  traffic.bytes += bytes, traffic.frames++;
}
