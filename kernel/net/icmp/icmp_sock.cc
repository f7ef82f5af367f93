#include "kernel/net/icmp/icmp_sock.hh"

#include "kernel/net/inet/checksum.hh"

alignas(kCacheLine) static Guarded<List<IcmpSock, &IcmpSock::link>> open_socks;

void IcmpSock::start_receiving() { open_socks.lock()->push_back(this); }
void IcmpSock::unbind() { open_socks.lock()->remove(this); }

Result<> IcmpSock::bind(Endpoint wanted) {
  local.address = bound_address_ = wanted.address;
  return {};
}

void IcmpSock::for_each_hearing(IpAddress own, IpAddress other, auto visit) {
  auto socks = open_socks.lock();
  for (IcmpSock& sock : *socks) {
    if (sock.settings.is_ipv6 != own.is_ipv6()) continue;
    if (sock.bound_address_ && sock.bound_address_ != own) continue;
    if (sock.state != State::kConnected || sock.remote.address == other) visit(sock);
  }
}

void IcmpSock::deliver_to_all(const DatagramHeader& header, u8 type, std::span<const u8> packet) {
  for_each_hearing(header.to.address, header.from.address, [&](IcmpSock& sock) {
    if (!(sock.unwanted_types[type / 32] >> type % 32 & 1)) sock.accept_copy(header, packet);
  });
}

void IcmpSock::report_to_all(const QueuedError& error, bool is_hard, std::span<const u8> quoted) {
  for_each_hearing(error.header.to.address, error.destination.address,
                   [&](IcmpSock& sock) { sock.queue_error(error, is_hard, quoted); });
}

u16 icmp_checksum(const DatagramHeader& header, std::span<const u8> message) {
  std::array addresses = {header.from.address.raw(), header.to.address.raw()};
  u16 pseudo_header = pseudo_header_sum(bytes_of(addresses), IPPROTO_ICMPV6, message.size());
  return ~internet_sum(message, header.to.address.is_ipv6() ? pseudo_header : 0);
}
