// Raw sockets for ICMP and ICMPv6. This machine answers its own echo requests here, and the network
// stack answers those of others.
#include "kernel/net/interface/abi.hh"
// That header keeps these from the C library's headers.
#include <linux/icmp.h>
#include <linux/icmpv6.h>
#include <linux/ip.h>

#include "kernel/log/unimplemented.hh"
#include "kernel/net/icmp/icmp_sock.hh"
#include "kernel/net/inet/checksum.hh"
#include "kernel/net/inet/packet_socket.hh"

namespace {

constexpr int SOL_RAW = 255;
constexpr size_t kChecksumOffset = offsetof(icmphdr, checksum);

void set_checksum(const DatagramHeader& header, std::span<u8> message) {
  zero_bytes(&message[kChecksumOffset], sizeof(u16));
  u16 checksum = icmp_checksum(header, message);
  copy_bytes(&message[kChecksumOffset], &checksum, sizeof checksum);
}

// `packet` has room for an IPv4 header before the message.
void deliver_locally(const DatagramHeader& header, std::span<u8> packet) {
  std::span<u8> message = packet.subspan(sizeof(iphdr));
  iphdr ip = {.ihl = sizeof ip / 4,
              .version = 4,
              .tos = header.ip.type_of_service,
              .tot_len = std::byteswap<u16>(packet.size()),
              .ttl = header.ip.time_to_live,
              .protocol = IPPROTO_ICMP};
  ip.saddr = std::byteswap(header.from.address.ipv4());
  ip.daddr = std::byteswap(header.to.address.ipv4());
  ip.check = ~internet_sum(bytes_of(ip));
  copy_bytes(packet.data(), &ip, sizeof ip);
  count_loopback_traffic(packet.size());
  IcmpSock::deliver_to_all(header, message[0], header.to.address.is_ipv6() ? message : packet);
}

void send_locally(const DatagramHeader& header, std::span<u8> packet) {
  deliver_locally(header, packet);
  std::span<u8> message = packet.subspan(sizeof(iphdr));
  bool is_ipv6 = header.to.address.is_ipv6();
  if (message[0] != (is_ipv6 ? ICMPV6_ECHO_REQUEST : ICMP_ECHO)) return;
  if (message.size() < sizeof(icmphdr) || icmp_checksum(header, message)) return;
  if (is_broadcast(header.to.address)) return;
  DatagramHeader reply = {header.to, header.from, {.type_of_service = header.ip.type_of_service}};
  message[0] = is_ipv6 ? ICMPV6_ECHO_REPLY : ICMP_ECHOREPLY;
  set_checksum(reply, message);
  deliver_locally(reply, packet);
}

class IcmpSocket final : public PacketSocket, public SlabAllocated<IcmpSocket> {
 public:
  IcmpSocket(const Parameters& parameters, Ref<IcmpSock> raw)
      : PacketSocket(parameters, std::move(raw)) {
    sock().settings.is_ipv6_only = sock().settings.is_ipv6;
    sock().local.port = protocol();
    sock().start_receiving();
  }

  Result<> connect(const SocketAddress& address) override {
    if (address.family() == AF_UNSPEC) return disconnect(), Result<>();
    return connect_to({TRY(parse(address)).address});
  }

  Result<> check_level(int level) const override {
    return level == SOL_RAW ? Result<>() : PacketSocket::check_level(level);
  }
  Result<> get_option(int level, int name, const OptionOut& value) override {
    if (!is_own_level(level)) return PacketSocket::get_option(level, name, value);
    if (is_checksum(level, name)) return value.store(int{kChecksumOffset});
    return value.store_bytes(TRY(filter(level, name)));
  }
  Result<> set_option(int level, int name, const OptionIn& value) override {
    if (!is_own_level(level)) return PacketSocket::set_option(level, name, value);
    if (is_checksum(level, name))
      return TRY(value.load<int>()) == kChecksumOffset ? Result<>() : Error(EINVAL);
    TRY(filter(level, name));
    if (family() == AF_INET6) {
      sock().unwanted_types = TRY(value.load<std::array<u32, 8>>());
    } else {
      sock().unwanted_types[0] = TRY(value.load<u32>());
    }
    return {};
  }

 private:
  IcmpSock& sock() const { return static_cast<IcmpSock&>(Socket::sock()); }

  bool is_own_level(int level) const { return level == SOL_RAW || level == IPPROTO_ICMPV6; }
  bool is_checksum(int level, int name) const {
    return family() == AF_INET6 && level == SOL_RAW && name == IPV6_CHECKSUM;
  }
  Result<std::span<const u8>> filter(int level, int name) const {
    static_assert(ICMP_FILTER == ICMPV6_FILTER);
    if (name != ICMP_FILTER || (level == SOL_RAW) != (family() == AF_INET))
      return Error(ENOPROTOOPT);
    return family() == AF_INET6 ? bytes_of(sock().unwanted_types)
                                : bytes_of(sock().unwanted_types[0]);
  }

  Result<size_t> transmit(IoBuffer& from, const OutgoingMessage& message) override {
    if (from.remaining() > UINT16_MAX - sizeof(iphdr)) return Error(EMSGSIZE);
    if (message.flags & MSG_OOB) return Error(EOPNOTSUPP);
    if (message.flags & (MSG_MORE | MSG_PROBE))
      return UNIMPLEMENTED(EOPNOTSUPP, "sendto sendmsg", "MSG_MORE and MSG_PROBE on raw sockets");
    DatagramHeader header = TRY(address(message));
    header.from.port = header.to.port = 0;
    if (from.remaining() < kChecksumOffset + sizeof(u16)) return Error(EINVAL);

    auto packet = TRY(HeapArray<u8>::create(sizeof(iphdr) + from.remaining()));
    std::span<u8> icmp = std::span(packet).subspan(sizeof(iphdr));
    TRY(from.get(icmp.data(), icmp.size()));
    if (family() == AF_INET6) set_checksum(header, icmp);
    if (uses_loopback(header.from.address, header.to.address)) {
      send_locally(header, packet);
    } else {
      TRY(send_icmp_remotely(header, icmp));
    }
    return from.done();
  }
};

Result<Ref<Socket>> create_icmp_socket(const Socket::Parameters& parameters) {
  return make_ref<IcmpSocket>(parameters, TRY(make_ref<IcmpSock>()));
}

const InetProtocol icmp(SOCK_RAW, create_icmp_socket);

}  // namespace
