#include "kernel/net/inet/packet_socket.hh"

using enum Sock::State;

u32 PacketSocket::poll(Poller* poller) {
  watch_both_ways(poller, sock().readable, sock().writable);
  u32 events = sock().input_events() | kOutputReady | POLLWRBAND;
  return sock().has_queued_errors() ? events | POLLERR : events;
}

Result<InetSocket::Route> PacketSocket::permitted_route(Endpoint to, const SendOptions& wanted,
                                                        int flags) const {
  Route way = TRY(route(to, wanted, flags));
  if (is_broadcast(way.to.address) && !options_.is_on(SO_BROADCAST)) return Error(EACCES);
  return way;
}

Result<> PacketSocket::connect_to(Endpoint peer) {
  Route way = TRY(permitted_route(peer, {}, 0));
  sock().local.address = way.source;
  sock().remote = way.to;
  sock().state = kConnected;
  return {};
}

void PacketSocket::disconnect() {
  sock().state = kUnconnected;
  sock().remote = {};
  if (sock().give_up_ephemeral()) sock().local.port = 0;
}

Result<DatagramHeader> PacketSocket::address(const OutgoingMessage& message) const {
  const InetSock& sock = this->sock();
  bool is_named = message.to && (family() == AF_INET || message.to->family() != AF_UNSPEC);
  if (!is_named && sock.state != kConnected) return Error(EDESTADDRREQ);
  Endpoint to = is_named ? TRY(parse(*message.to, AddressUse::kToSend)) : sock.remote;
  if (is_named && to.port == 0 && type() == SOCK_DGRAM) return Error(EINVAL);
  SendOptions wanted = {.ip = sock.settings.version_for(to.address).ip};
  if (!message.control.empty()) TRY(wanted.amend(message, to.address.is_ipv6()));
  Route way = TRY(permitted_route(to, wanted, message.flags));
  return DatagramHeader{{way.source, sock.local.port}, way.to, wanted.ip};
}

void PacketSocket::options_changed() {
  InetSocket::options_changed();
  const InetSock::Settings& settings = sock().settings;
  sock().datagrams.set_capacity(options_.receive_buffer);
  sock().timestamp_option = options_.timestamp_option();
  sock().adds_control = settings.ipv4.receive_options.any() || settings.ipv6.receive_options.any();
  if (!settings.ipv4.wants_errors && !settings.ipv6.wants_errors) sock().clear_error_queue();
}
