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
  u8 ipv6_prefix_length() const { return is_card() ? 64 : 128; }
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
  auto [address, netmask, gateway, up, ipv6_addresses, ipv6_gateway] = card->settings;
  if (up && gateway) visit(*card, 0, 0, gateway);
  if (up && address) visit(*card, address & netmask, netmask, 0);
}

// Calls visit(interface, network, gateway), of which one is false.
void for_each_ipv6_route(auto visit) {
  Result<InterfaceInfo> card = InterfaceInfo::numbered(InterfaceInfo::kCard);
  if (!card->settings.up) return;
  for (IpAddress own : card->settings.ipv6_addresses) {
    if (own) visit(*card, IpAddress(own.prefix(), 0), IpAddress());
  }
  if (card->settings.ipv6_gateway) visit(*card, IpAddress(), card->settings.ipv6_gateway);
}

// The files of /proc/net.
void print_interface_traffic(TextSink& text);
void print_routes(TextSink& text);
void print_ipv6_addresses(TextSink& text);
void print_ipv6_routes(TextSink& text);
void print_name_servers(TextSink& text);
