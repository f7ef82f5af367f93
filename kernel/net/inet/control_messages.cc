#include "kernel/net/inet/control_messages.hh"

#include <linux/udp.h>

#include "kernel/log/unimplemented.hh"
#include "kernel/net/address/ipv6.hh"
#include "kernel/net/interface/interface_info.hh"

namespace {

template <class T>
Result<T> exactly(std::span<const u8> data) {
  if (data.size() != sizeof(T)) return Error(EINVAL);
  return load_unaligned<T>(data.data());
}

Result<u8> in_range(int number, int least) {
  if (number < least || number > UINT8_MAX) return Error(EINVAL);
  return number;
}

Result<> amend_by_ipv4(SendOptions& wanted, int type, std::span<const u8> data) {
  switch (type) {
    case IP_PKTINFO: {
      auto info = TRY(exactly<in_pktinfo>(data));
      wanted.interface = info.ipi_ifindex;
      wanted.source = std::byteswap(info.ipi_spec_dst.s_addr);
      return {};
    }
    case IP_TTL: wanted.ip.time_to_live = TRY(in_range(TRY(exactly<int>(data)), 1)); return {};
    case IP_TOS:
      wanted.ip.type_of_service =
          data.size() == 1 ? data[0] : TRY(in_range(TRY(exactly<int>(data)), 0));
      return {};
    case IP_RETOPTS:
      return UNIMPLEMENTED(EINVAL, "sendmsg", "options in the header of an IP packet");
    default: return Error(EINVAL);
  }
}

Result<> amend_source(SendOptions& wanted, std::span<const u8> data, bool is_ipv6) {
  if (data.size() < sizeof(in6_pktinfo)) return Error(EINVAL);
  auto info = load_unaligned<in6_pktinfo>(data.data());
  IpAddress source = IpAddress::of(info.ipi6_addr);
  if (source && (source.is_ipv6() != is_ipv6 || !is_local_address(source))) return Error(EINVAL);
  wanted.interface = info.ipi6_ifindex;
  wanted.source = source;
  return {};
}

Result<> amend_by_ipv6(SendOptions& wanted, int type, std::span<const u8> data) {
  if (type != IPV6_HOPLIMIT && type != IPV6_TCLASS)
    return UNIMPLEMENTED(EINVAL, "sendmsg",
                         "control messages of IPv6 for extension headers and flows");
  u8& mark = type == IPV6_HOPLIMIT ? wanted.ip.time_to_live : wanted.ip.type_of_service;
  if (int number = TRY(exactly<int>(data)); number != -1) mark = TRY(in_range(number, 0));
  return {};
}

int interface_of(IpAddress address) {
  return is_loopback(address) ? InterfaceInfo::kLoopback : InterfaceInfo::kCard;
}

}  // namespace

Result<> check_socket_control(int type) {
  if (type == SCM_RIGHTS || type == SCM_CREDENTIALS) return {};  // Linux passes over these too
  if (type != SO_MARK && type != SO_TIMESTAMPING && type != SCM_TXTIME) return Error(EINVAL);
  return UNIMPLEMENTED(EINVAL, "sendmsg", "control messages for marks and times of sending");
}

Result<> SendOptions::amend(const OutgoingMessage& message, bool is_ipv6) {
  return message.for_each_control([&](int level, int type, std::span<const u8> data) -> Result<> {
    switch (level) {
      case SOL_SOCKET: return check_socket_control(type);
      case IPPROTO_UDP:
        return type == UDP_SEGMENT ? UNIMPLEMENTED(EINVAL, "sendmsg", "UDP_SEGMENT")
                                   : Error(EINVAL);
      case IPPROTO_IP: return is_ipv6 ? Result<>() : amend_by_ipv4(*this, type, data);
      case IPPROTO_IPV6:
        if (type == IPV6_PKTINFO) return amend_source(*this, data, is_ipv6);
        return is_ipv6 ? amend_by_ipv6(*this, type, data) : Result<>();
      default: return {};
    }
  });
}

void add_ipv4_control(const DatagramHeader& header, ReceiveOptions receive_options,
                      IncomingMessage& message) {
  if (receive_options.packet_info) {
    u32 to = header.to.address.ipv4(), own = to;
    if (is_broadcast(to))
      own = is_loopback(to) || !ethernet ? u32{INADDR_LOOPBACK} : ethernet->address();
    in_pktinfo info = {interface_of(own), {std::byteswap(own)}, {std::byteswap(to)}};
    message.add_control(IPPROTO_IP, IP_PKTINFO, bytes_of(info));
  }
  if (receive_options.time_to_live)
    message.add_control(IPPROTO_IP, IP_TTL, bytes_of(int{header.ip.time_to_live}));
  if (receive_options.type_of_service)
    message.add_control(IPPROTO_IP, IP_TOS, bytes_of(header.ip.type_of_service));
}

void add_ipv6_control(const DatagramHeader& header, ReceiveOptions receive_options,
                      IncomingMessage& message) {
  if (receive_options.packet_info) {
    in6_pktinfo info = {header.to.address.raw(), interface_of(header.to.address)};
    message.add_control(IPPROTO_IPV6, IPV6_PKTINFO, bytes_of(info));
  }
  if (!header.to.address.is_ipv6()) return;
  if (receive_options.old_hop_limit)
    message.add_control(IPPROTO_IPV6, IPV6_2292HOPLIMIT, bytes_of(int{header.ip.time_to_live}));
  if (receive_options.time_to_live)
    message.add_control(IPPROTO_IPV6, IPV6_HOPLIMIT, bytes_of(int{header.ip.time_to_live}));
  if (receive_options.type_of_service)
    message.add_control(IPPROTO_IPV6, IPV6_TCLASS, bytes_of(int{header.ip.type_of_service}));
}
