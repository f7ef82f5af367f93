// Finding the connection that a segment is for, and opening connections in both directions.
#include <numeric>

#include "kernel/net/lwip/remote_sock.hh"
#include "kernel/random/random.hh"

namespace lwip {
namespace {

// lwIP resets the connection after any error but ERR_ABRT. A handshake that began while the backlog
// had room may finish when it has none.
err_t accept(void*, tcp_pcb* pcb, err_t) {
  if (!pcb) return ERR_MEM;
  Endpoint to = {address_of(pcb->local_ip), pcb->local_port},
           from = {address_of(pcb->remote_ip), pcb->remote_port};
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

// A connection may take the place of its namesake in TIME-WAIT, as in RFC 1122. Sequence numbers
// start at random on both sides, so they are not compared. Returns the one that stays, if any.
Connection* make_way(Connection* namesake) {
  if (!namesake || namesake->state != TIME_WAIT) return namesake;
  own(tcp_abandon)(namesake, false);
  return nullptr;
}

// A segment that is dropped will be sent again. lwIP itself refuses a connection that nobody wants.
void receive_segment(pbuf* packet, Shard& shard) {
  auto drop = [&] { own(pbuf_free)(packet); };
  if (packet->len < sizeof(tcp_hdr)) return drop();
  const auto& header = *static_cast<const tcp_hdr*>(packet->payload);
  FourTuple tuple = current_tuple(header);
  if (Shard& home = shard.is_primary() ? Shard::of_flow(tuple.fold()) : shard; &home != &shard) {
    own(pbuf_header_force)(packet, ip_current_header_tot_len());
    return home.input.pass_packet(packet);
  }

  bool opens = (TCPH_FLAGS(&header) & (TCP_SYN | TCP_ACK | TCP_RST)) == TCP_SYN;
  bool has_data = packet->tot_len > TCPH_HDRLEN_BYTES(&header);
  if ((opens || has_data) && !may_allocate(Use::kProgram)) return drop();
  Connection* connection = shard.connections.find(tuple);
  Borrowed<TcpSock> listener =
      opens ? TcpSock::find_listener(tuple.local(), tuple.remote()) : nullptr;
  if (listener && listener->accept_queue.is_full_here()) return drop();
  if (listener) connection = make_way(connection);
  shard.tcp_listener.local_port = listener ? tuple.local().port : ~tuple.local().port;
  shard.connections.showing(connection, [&] { own(tcp_input)(packet, &shard.interface); });
}

// EADDRNOTAVAIL if there is such a connection already.
Result<> open(TcpSock& sock, u16 port) {
  FourTuple tuple({sock.local.address, port}, sock.remote);
  Shard& shard = Shard::of_flow(tuple.fold());
  InShard entered(shard);
  TRY(shard.check_route(sock.remote.address));
  if (make_way(shard.connections.find(tuple))) return Error(EADDRNOTAVAIL);
  tcp_pcb* pcb = TRY(or_no_memory(own(tcp_new)()));
  Result<RemoteSock*> connection = RemoteSock::attach(sock, *pcb);
  if (!connection) return own(tcp_abort)(pcb), Error(ENOBUFS);

  if (!shard.has_connected) shard.has_connected = true;
  sock.local.port = port;
  sock.state = Sock::State::kConnecting;
  ip_addr_t address = for_lwip(sock.remote.address);
  pcb->local_ip = for_lwip(sock.local.address);
  pcb->remote_ip = address;
  pcb->local_port = port;
  shard.connections.showing(nullptr, [&] {
    if (own(tcp_connect)(pcb, &address, sock.remote.port, RemoteSock::connected))
      (*connection)->abort(ENOBUFS);
  });
  return {};
}

// Choosing ports. They are in no table but their shard's, so connections of different shards write
// no common line.

// For each slot, the number below the count of slots whose hash falls in it.
constinit std::array<u16, kMaxCores> fold_in_slot{};
PER_CORE PerCore<u32> port_cursor;

// The next of the ports for which replies come to this core's shard. `fold` is of all the rest.
u16 next_homing_port(u16 fold) {
  steering::Plan plan = Shard::plan();
  unsigned own_slots = (plan.slots() - this_core() + plan.shards - 1) / plan.shards;
  unsigned groups = InetSock::kEphemeralCount / plan.slots(), turn = ++*port_cursor;
  unsigned slot = this_core() + turn / groups % own_slots * plan.shards;
  u16 group = InetSock::kFirstEphemeral + turn % groups * plan.slots();
  return group | fold_in_slot[(slot ^ steering::hash(fold ^ group)) % plan.slots()];
}

// Once those seem used up, it tries all ports in a random order.
Result<> connect(TcpSock& sock) {
  constexpr unsigned kHomingTries = 8, kCount = InetSock::kEphemeralCount;
  if (sock.bound()) return open(sock, sock.local.port);
  u16 fold = FourTuple({sock.local.address}, sock.remote).fold();
  u32 offset = 0, step = 0;
  for (unsigned tries = 0; tries < kHomingTries + kCount; tries++, yield_point()) {
    if (tries == kHomingTries) {
      offset = random_word() % kCount;
      for (step = random_word() % kCount; std::gcd(step, kCount) != 1;) step++;
    }
    u16 port =
        step ? InetSock::kFirstEphemeral + (offset += step) % kCount : next_homing_port(fold);
    if (!sock.is_free({sock.local.address, port})) continue;
    if (Result<> opened = open(sock, port); opened.error() != EADDRNOTAVAIL) return opened;
  }
  return Error(EADDRNOTAVAIL);
}

}  // namespace

void start_tcp() {
  Shard& shard = Shard::current();
  connect_remotely = connect;
  port_cursor.on(shard.number()) = random_word();
  for (unsigned fold = 0; fold < Shard::plan().slots(); fold++)
    fold_in_slot[steering::hash(fold) % Shard::plan().slots()] = fold;

  tcp_pcb_listen& listener = shard.tcp_listener;
  listener.local_ip = ip_addr_any_type;
  listener.state = LISTEN;
  listener.ttl = TCP_TTL;
  listener.accept = accept;
  own(tcp_listen_pcbs).listen_pcbs = &listener;
}

}  // namespace lwip

void glue_tcp_input(pbuf* packet, netif*) { lwip::receive_segment(packet, lwip::Shard::current()); }
