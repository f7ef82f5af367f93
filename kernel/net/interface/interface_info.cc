#include "kernel/net/interface/interface_info.hh"

PER_CORE PerCore<NetworkInterface::Traffic> loopback_traffic;

IpAddress NetworkInterface::Settings::ipv6_source_for(IpAddress destination) const {
  if (destination.is_link_local()) return ipv6_addresses[0];
  IpAddress any;
  for (IpAddress own : std::span(ipv6_addresses).subspan(1)) {
    if (own && own.prefix() == destination.prefix()) return own;
    any = any ?: own;
  }
  return ipv6_gateway ? any ?: ipv6_addresses[0] : IpAddress();
}

Result<InterfaceInfo> InterfaceInfo::numbered(int index) {
  if (index == kLoopback)
    return InterfaceInfo{{{INADDR_LOOPBACK, IN_CLASSA_NET, 0, true, {kIpv6Loopback}}, true}, index};
  if (index != kCard || !ethernet) return Error(ENODEV);
  return InterfaceInfo{ethernet->status(), index, ethernet->hardware_address()};
}

Result<InterfaceInfo> InterfaceInfo::named(std::string_view name) {
  for (int index = kLoopback;; index++) {
    if (InterfaceInfo info = TRY(numbered(index)); name == info.name()) return info;
  }
}

u32 InterfaceInfo::flags() const {
  return (is_card() ? IFF_BROADCAST : IFF_LOOPBACK) | (settings.up ? IFF_UP : 0) |
         (settings.up && has_link ? IFF_RUNNING | IFF_LOWER_UP : 0);
}

u16 InterfaceInfo::hardware_type() const { return is_card() ? ARPHRD_ETHER : ARPHRD_LOOPBACK; }

static NetworkInterface::Traffic total_loopback_traffic() {
  NetworkInterface::Traffic total;
  for (unsigned core = 0; core < core_count(); core++) {
    total.bytes += loopback_traffic.on(core).bytes;
    total.frames += loopback_traffic.on(core).frames;
  }
  return total;
}

void print_interface_traffic(TextSink& text) {
  text.append(
      "Inter-|   Receive                                                |  Transmit\n"
      " face |bytes    packets errs drop fifo frame compressed multicast"
      "|bytes    packets errs drop fifo colls carrier compressed\n");
  for_each_interface([&](InterfaceInfo info) {
    if (!info.is_card()) info.received = info.sent = total_loopback_traffic();
    text.print("%6s:", info.name());
    for (auto [bytes, frames, dropped] : {info.received, info.sent})
      text.print("%8lu %7lu    0 %4lu    0     0          0         0 ", bytes, frames, dropped);
    text.append("\n");
  });
}

void print_routes(TextSink& text) {
  constexpr int kWidth = 127;
  text.print("%-*s\n", kWidth,
             "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT");
  for_each_route([&](const InterfaceInfo& info, u32 destination, u32 netmask, u32 gateway) {
    FixedText<kWidth> line;
    line.print("%s\t%08X\t%08X\t%04X\t0\t0\t0\t%08X\t0\t0\t0", info.name(),
               std::byteswap(destination), std::byteswap(gateway),
               RTF_UP | (gateway ? RTF_GATEWAY : 0), std::byteswap(netmask));
    text.print("%-*.*s\n", kWidth, static_cast<int>(line.view().size()), line.view().data());
  });
}

static void print_hexadecimal(TextSink& text, IpAddress address) {
  for (u8 byte : address.raw().s6_addr) text.print("%02x", byte);
}

void print_ipv6_addresses(TextSink& text) {
  for_each_interface([&](const InterfaceInfo& info) {
    for (IpAddress address : info.settings.ipv6_addresses) {
      if (!address) continue;
      constexpr int kOfHost = 0x10, kOfLink = 0x20, kPermanent = 0x80;
      int scope = !info.is_card() ? kOfHost : address.is_link_local() ? kOfLink : 0;
      print_hexadecimal(text, address);
      text.print(" %02x %02x %02x %02x %8s\n", info.index, info.ipv6_prefix_length(), scope,
                 kPermanent, info.name());
    }
  });
}

void print_ipv6_routes(TextSink& text) {
  for_each_ipv6_route([&](const InterfaceInfo& info, IpAddress network, IpAddress gateway) {
    print_hexadecimal(text, network);
    text.print(" %02x %032x 00 ", gateway ? 0 : info.ipv6_prefix_length(), 0);
    print_hexadecimal(text, gateway);
    text.print(" %08x %08x %08x %08x %8s\n", gateway ? 1024 : 256, 1, 0,
               RTF_UP | (gateway ? RTF_GATEWAY : 0), info.name());
  });
}

// In the form of /etc/resolv.conf.
void print_name_servers(TextSink& text) {
  for_each_interface([&](const InterfaceInfo& info) {
    for (u32 server : info.name_servers) {
      if (server) text.print("nameserver %s\n", DottedQuad(server).text);
    }
  });
}
