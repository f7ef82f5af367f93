// The two interfaces, lo and eth0, as programs ask about them.
#pragma once

#include "kernel/lib/format.hh"
#include "kernel/net/interface/interface.hh"

struct InterfaceInfo : NetworkInterface::Status {
  static constexpr int kLoopback = 1, kCard = 2;
  static constexpr int kLoopbackMtu = 65536;
  // ENODEV if there is none.
  static Result<InterfaceInfo> numbered(int index);
  static Result<InterfaceInfo> named(std::string_view name);

  bool is_card() const { return index == kCard; }
  const char* name() const { return is_card() ? "eth0" : "lo"; }
  int mtu() const { return is_card() ? NetworkInterface::kMtu : kLoopbackMtu; }
  u32 broadcast_address() const { return is_card() ? settings.address | ~settings.netmask : 0; }
  // In Linux's terms: IFF_UP and the like, and ARPHRD_ETHER and the like.
  u32 flags() const;
  u16 hardware_type() const;

  int index = 0;
  HardwareAddress hardware_address{};
};

void for_each_interface(auto visit) {
  for (int index = InterfaceInfo::kLoopback; auto info = InterfaceInfo::numbered(index); index++)
    visit(*info);
}

// Calls visit(interface, destination, netmask, gateway). There is one for eth0's own network, and
// one for all the rest if it has a gateway.
void for_each_route(auto visit) {
  Result<InterfaceInfo> card = InterfaceInfo::numbered(InterfaceInfo::kCard);
  auto [address, netmask, gateway, up] = card->settings;
  if (up && gateway) visit(*card, 0, 0, gateway);
  if (up && address) visit(*card, address & netmask, netmask, 0);
}

// The files of /proc/net.
void print_interface_traffic(TextSink& text);
void print_routes(TextSink& text);
void print_name_servers(TextSink& text);
