// Opening TCP connections, in both directions.
//
// lwIP searches its lists for every segment and never shortens them, so they are cut here whenever
// a connection starts.
#include <lwip/priv/tcp_priv.h>

#include "kernel/net/lwip/remote_sock.hh"

namespace lwip {
namespace {

constexpr unsigned kMostHalfOpen = 256, kMostInTimeWait = 64, kMostConnections = 16384;

tcp_pcb_listen* wildcard_pcb;

FourTuple incoming_tuple(const tcp_pcb& pcb) {
  return {{address_of(pcb.remote_ip), pcb.remote_port}, {address_of(pcb.local_ip), pcb.local_port}};
}

// The lists have the newest first.
void forget(tcp_pcb* list, auto unwanted) {
  while (tcp_pcb* pcb = list) {
    list = pcb->next;
    if (unwanted(*pcb)) tcp_abandon(pcb, false);
  }
}

// A connection may take the place of its namesake in TIME-WAIT, as in RFC 1122. Sequence numbers
// start at random on both sides, so they are not compared. False if there are too many already.
bool make_way_for(FourTuple inward) {
  unsigned waiting = 0, half_open = 0, active = 0;
  forget(tcp_tw_pcbs, [&](const tcp_pcb& pcb) {
    return ++waiting > kMostInTimeWait || incoming_tuple(pcb) == inward;
  });
  forget(tcp_active_pcbs, [&](const tcp_pcb& pcb) {
    active++;
    return pcb.state == SYN_RCVD && ++half_open > kMostHalfOpen;
  });
  return active < kMostConnections;
}

// lwIP itself refuses a connection that nobody wants.
u8 admit(void*, raw_pcb*, pbuf* packet, const ip_addr_t*) {
  tcp_hdr header = transport_header<tcp_hdr>(packet);
  bool opens = (TCPH_FLAGS(&header) & (TCP_SYN | TCP_ACK | TCP_RST)) == TCP_SYN;
  bool has_data = packet->tot_len > ip_current_header_tot_len() + TCPH_HDRLEN_BYTES(&header);
  FourTuple tuple = current_tuple(header);
  Borrowed<TcpSock> listener = opens ? TcpSock::find_listener(tuple.to, tuple.from) : nullptr;
  bool has_no_room = listener && (listener->accept_queue.is_full() || !make_way_for(tuple));
  if (has_no_room || ((opens || has_data) && !may_allocate(Use::kProgram))) {
    pbuf_free(packet);  // it will be sent again
    return true;
  }
  wildcard_pcb->local_port = listener ? tuple.to.port : ~tuple.to.port;
  return false;
}

// lwIP resets the connection after any error but ERR_ABRT. A handshake that began while the backlog
// had room may finish when it has none.
err_t accept(void*, tcp_pcb* pcb, err_t) {
  if (!pcb) return ERR_MEM;
  auto [from, to] = incoming_tuple(*pcb);
  Borrowed<TcpSock> listener = TcpSock::find_listener(to, from);
  if (!listener) return ERR_CONN;
  Result<Ref<TcpSock>> socket = listener->spawn(to, from);
  if (!socket) return ERR_MEM;
  (*socket)->state = Sock::State::kConnected;
  Result<RemoteSock*> connection = RemoteSock::attach(**socket, *pcb);
  if (!connection) return ERR_MEM;
  if (*listener->offer(**socket, TcpSock::Overflow::kAdmit)) return ERR_OK;
  (*socket)->set_peer(nullptr);
  return (*connection)->abort(ECONNRESET);
}

// The kernel has chosen the port number, so lwIP is to allow any.
Result<tcp_pcb*> create_bound(Endpoint local) {
  tcp_pcb* pcb = TRY(or_no_memory(tcp_new()));
  ip_set_option(pcb, SOF_REUSEADDR);
  ip_addr_t address = for_lwip(local.address);
  if (tcp_bind(pcb, &address, local.port) == ERR_OK) return pcb;
  tcp_abort(pcb);
  return Error(EADDRNOTAVAIL);
}

Result<> connect(TcpSock& sock) {
  LwipLock locked;
  TRY(check_route(sock.remote.address));
  if (!make_way_for({sock.remote, sock.local})) return Error(EADDRNOTAVAIL);
  tcp_pcb* pcb = TRY(create_bound(sock.local));
  Result<RemoteSock*> connection = RemoteSock::attach(sock, *pcb);
  if (!connection) {
    tcp_abort(pcb);
    return Error(ENOBUFS);
  }

  sock.state = Sock::State::kConnecting;
  ip_addr_t address = for_lwip(sock.remote.address);
  if (err_t error = tcp_connect(pcb, &address, sock.remote.port, RemoteSock::connected))
    (*connection)->abort(error == ERR_USE ? EADDRNOTAVAIL : ENOBUFS);
  return {};
}

}  // namespace

Result<> start_tcp() {
  connect_remotely = connect;
  tcp_pcb* listener = TRY(or_no_memory(tcp_listen(TRY(create_bound({})))));
  tcp_accept(listener, accept);
  wildcard_pcb = reinterpret_cast<tcp_pcb_listen*>(listener);
  return add_input_hook(IP_PROTO_TCP, admit);
}

}  // namespace lwip
