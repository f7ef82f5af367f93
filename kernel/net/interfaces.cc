#include "kernel/net/interfaces.hh"

Result<InterfaceView> InterfaceView::numbered(int index) {
  if (index == kLoopback)
    return InterfaceView{{{INADDR_LOOPBACK, IN_CLASSA_NET, 0, true}, true}, index};
  if (index != kCard || !uplink) return Error(ENODEV);
  return InterfaceView{uplink->status(), index, uplink->hardware_address()};
}

Result<InterfaceView> InterfaceView::named(std::string_view name) {
  for (int index = kLoopback;; index++) {
    if (InterfaceView view = TRY(numbered(index)); name == view.name()) return view;
  }
}

u32 InterfaceView::flags() const {
  return (is_card() ? IFF_BROADCAST : IFF_LOOPBACK) | (settings.up ? IFF_UP : 0) |
         (settings.up && has_link ? IFF_RUNNING | IFF_LOWER_UP : 0);
}

u16 InterfaceView::hardware_type() const { return is_card() ? ARPHRD_ETHER : ARPHRD_LOOPBACK; }

// Loopback traffic has no packets to count.
void print_interface_traffic(TextSink& text) {
  text.append(
      "Inter-|   Receive                                                |  Transmit\n"
      " face |bytes    packets errs drop fifo frame compressed multicast"
      "|bytes    packets errs drop fifo colls carrier compressed\n");
  for_each_interface([&](const InterfaceView& view) {
    text.print("%6s:", view.name());
    for (auto [bytes, frames, dropped] : {view.received, view.sent})
      text.print("%8lu %7lu    0 %4lu    0     0          0         0 ", bytes, frames, dropped);
    text.append("\n");
  });
}

void print_routes(TextSink& text) {
  text.append(
      "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT\n");
  for_each_route([&](const InterfaceView& view, u32 destination, u32 netmask, u32 gateway) {
    text.print("%s\t%08x\t%08x\t%04x\t0\t0\t0\t%08x\t0\t0\t0\n", view.name(),
               std::byteswap(destination), std::byteswap(gateway),
               RTF_UP | (gateway ? RTF_GATEWAY : 0), std::byteswap(netmask));
  });
}

// In the form of /etc/resolv.conf.
void print_name_servers(TextSink& text) {
  for_each_interface([&](const InterfaceView& view) {
    for (u32 server : view.name_servers) {
      if (server) text.print("nameserver %s\n", DottedQuad(server).text);
    }
  });
}

// The words of an address appear as the processor reads them.
static void print_endpoint(TextSink& text, int family, Endpoint endpoint) {
  text.append(" ");
  if (family == AF_INET) {
    text.print("%08x", endpoint.raw().sin_addr.s_addr);
  } else {
    for (u32 word : ipv6::raw(endpoint).sin6_addr.s6_addr32) text.print("%08x", word);
  }
  text.print(":%04x", endpoint.port);
}

// Accepted connections are in no table, and so are not listed.
void print_ports(TextSink& text, int family, int type) {
  text.append(
      "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout "
      "inode\n");
  unsigned count = 0;
  InetPort::for_each_bound([&](const InetPort& port) {
    if (port.settings.is_ipv6 != (family == AF_INET6) || port.settings.is_lite) return;
    if (port.type != type || (type == SOCK_STREAM && port.tcp_state() == kTcpClose)) return;
    text.print("%4u:", count++);
    print_endpoint(text, family, port.local);
    print_endpoint(text, family, port.remote);
    text.print(" %02x 00000000:%08x 00:00000000 00000000 %5u        0 0\n", port.tcp_state(),
               port.stream.size(), port.user());
  });
}
