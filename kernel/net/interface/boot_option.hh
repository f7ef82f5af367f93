// The boot option `ip`, which has Linux's form:
//
//   ip=dhcp   ip=off   ip=mirror   ip=ADDRESS::GATEWAY:NETMASK::DEVICE:METHOD:DNS:DNS
#pragma once

#include "kernel/net/interface/interface.hh"

struct NetworkOption {
  // Nothing if the cards are to be left alone, as they are after a mistake, which is logged. They
  // are also left alone unless asked for, since a server's BMC may be using one for the console.
  static std::optional<NetworkOption> parse(std::optional<std::string_view> text);

  unsigned card = 0;
  NetworkInterface::Settings settings = {.up = true};
  std::array<u32, 2> name_servers{};
  bool uses_dhcp = true;
  bool uses_mirror = false;  // in place of a card
};
