// Linux shows no kernel address here to most users, and Abel shows none to any.
#include "kernel/net/proc/socket_tables.hh"

#include <linux/net.h>

#include "kernel/net/inet/packet_sock.hh"
#include "kernel/net/tcp/tcp_sock.hh"
#include "kernel/net/unix/unix_socket.hh"

namespace {

using Line = FixedText<256>;

// The lines of IPv4's tables are all of one length.
void print_line(TextSink& text, const Line& line, int family, int protocol) {
  int width = family == AF_INET6 ? 0 : protocol == IPPROTO_TCP ? 149 : 127;
  text.print("%-*.*s\n", width, static_cast<int>(line.view().size()), line.view().data());
}

Line heading(int family, int protocol) {
  Line line;
  if (family == AF_INET6) {
    line.print("  sl  %-38s%-38s", "local_address", "remote_address");
  } else {
    line.print("%*s  local_address rem_address   ", protocol == IPPROTO_TCP ? 4 : 5, "sl");
  }
  line.append("st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode");
  if (protocol != IPPROTO_TCP) line.append(" ref pointer drops");
  return line;
}

// The words of an address appear as the processor reads them.
void print_endpoint(TextSink& text, int family, Endpoint endpoint) {
  if (family == AF_INET) {
    text.print("%08X", endpoint.raw().sin_addr.s_addr);
  } else {
    for (u32 word : endpoint.address.raw().s6_addr32) text.print("%08X", word);
  }
  text.print(":%04X ", endpoint.port);
}

// The columns that the two protocols fill in differently.
struct Queues {
  TcpState state;
  u32 unsent, unread;
};
Queues queues_of(InetSock& sock) {
  if (sock.type != SOCK_STREAM) {
    u32 unread = static_cast<PacketSock&>(sock).datagrams.total_cost();
    return {sock.state == Sock::State::kConnected ? kTcpEstablished : kTcpClose, 0, unread};
  }
  auto& tcp = static_cast<TcpSock&>(sock);
  TcpState state = tcp.tcp_state();
  return {state, tcp.unacknowledged(),
          state == kTcpListen ? tcp.accept_queue.size() : tcp.unread()};
}

Line describe(InetSock& sock, int family, unsigned index) {
  auto [state, unsent, unread] = queues_of(sock);
  bool is_tcp = sock.type == SOCK_STREAM, listens = state == kTcpListen;
  Line line;
  line.print("%*u: ", is_tcp ? 4 : 5, index);
  print_endpoint(line, family, sock.local);
  print_endpoint(line, family, listens ? Endpoint() : sock.remote);
  line.print("%02X %08X:%08X 00:00000000 00000000 %5u        0 %lu %d %016x ", state, unsent,
             unread, sock.user, sock.inode_number, is_tcp ? 1 : 2, 0);
  if (is_tcp) {
    line.append(listens ? "100 0 0 10 0" : "20 0 0 10 -1");  // Linux's timers and window, at rest
  } else {
    line.print("%u", static_cast<PacketSock&>(sock).dropped.load(relaxed));
  }
  return line;
}

void for_each_listed(int family, int protocol, auto visit) {
  InetSock::for_each([&](InetSock& sock) {
    int own = sock.type == SOCK_STREAM ? IPPROTO_TCP
              : sock.type == SOCK_RAW  ? IPPROTO_RAW
              : sock.settings.is_lite  ? IPPROTO_UDPLITE
                                       : IPPROTO_UDP;
    if (own != protocol || sock.settings.is_ipv6 != (family == AF_INET6)) return;
    if (protocol == IPPROTO_TCP ? queues_of(sock).state != kTcpClose
                                : sock.bound() || protocol == IPPROTO_RAW)
      visit(sock);
  });
}

unsigned count_listed(int family, int protocol) {
  unsigned count = 0;
  for_each_listed(family, protocol, [&](InetSock&) { count++; });
  return count;
}

// An abstract name has @ for each zero byte.
void print_name(TextSink& text, std::span<const u8> name) {
  if (name.empty()) return;
  name = name.subspan(sizeof(u16));
  text.append(" ");
  for (u8 byte : name.first(name.size() - (name[0] != 0))) text.print("%c", byte ?: '@');
}

}  // namespace

void print_sockets(TextSink& text, int family, int protocol) {
  print_line(text, heading(family, protocol), family, protocol);
  unsigned count = 0;
  for_each_listed(family, protocol, [&](InetSock& sock) {
    print_line(text, describe(sock, family, count++), family, protocol);
  });
}

void print_unix_sockets(TextSink& text) {
  text.append("Num       RefCount Protocol Flags    Type St Inode Path\n");
  for_each_unix_sock([&](UnixSock& sock) {
    bool has_peer = static_cast<bool>(sock.peer());
    int state = !sock.inode_number ? SS_CONNECTING : has_peer ? SS_CONNECTED : SS_UNCONNECTED;
    text.print("%016x: %08X %08X %08X %04X %02X %5lu", 0, has_peer ? 3 : 2, 0,
               sock.state == Sock::State::kListening ? __SO_ACCEPTCON : 0, sock.type, state,
               sock.inode_number);
    print_name(text, sock.name());
    text.append("\n");
  });
}

void print_socket_counts(TextSink& text) {
  unsigned sockets = 0, tcp_sockets = 0;
  u64 tcp_bytes = 0, udp_bytes = 0;
  for_each_unix_sock([&](UnixSock&) { sockets++; });
  InetSock::for_each([&](InetSock& sock) {
    sockets++;
    tcp_sockets += sock.type == SOCK_STREAM;
    if (sock.type == SOCK_STREAM) tcp_bytes += static_cast<TcpSock&>(sock).stream.size();
    if (sock.type == SOCK_DGRAM) udp_bytes += queues_of(sock).unread;
  });
  text.print("sockets: used %u\nTCP: inuse %u orphan 0 tw 0 alloc %u mem %lu\n", sockets,
             count_listed(AF_INET, IPPROTO_TCP), tcp_sockets, pages_for(tcp_bytes));
  text.print("UDP: inuse %u mem %lu\nUDPLITE: inuse %u\nRAW: inuse %u\nFRAG: inuse 0 memory 0\n",
             count_listed(AF_INET, IPPROTO_UDP), pages_for(udp_bytes),
             count_listed(AF_INET, IPPROTO_UDPLITE), count_listed(AF_INET, IPPROTO_RAW));
}

void print_ipv6_socket_counts(TextSink& text) {
  text.print("TCP6: inuse %u\nUDP6: inuse %u\nUDPLITE6: inuse %u\n",
             count_listed(AF_INET6, IPPROTO_TCP), count_listed(AF_INET6, IPPROTO_UDP),
             count_listed(AF_INET6, IPPROTO_UDPLITE));
  text.print("RAW6: inuse %u\nFRAG6: inuse 0 memory 0\n", count_listed(AF_INET6, IPPROTO_RAW));
}
