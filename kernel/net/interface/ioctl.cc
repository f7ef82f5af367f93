// What ifconfig and route ask about the interfaces, and change.
#include "kernel/net/interface/ioctl.hh"

#include <linux/ioctl.h>
#include <linux/ipv6.h>
#include <linux/ipv6_route.h>
#include <linux/sockios.h>

#include "kernel/ipc/wait/blocking.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/net/interface/interface_info.hh"
#include "kernel/task/task.hh"

namespace {

sockaddr pack(u32 address) { return std::bit_cast<sockaddr>(Endpoint{address}.raw()); }
u32 unpack(const sockaddr& address) {
  return Endpoint::of(std::bit_cast<sockaddr_in>(address)).address.ipv4();
}

ifreq reply_about(const InterfaceInfo& info) {
  ifreq reply{};
  std::string_view(info.name()).copy(reply.ifr_name, IFNAMSIZ);
  return reply;
}

Result<InterfaceInfo> subject_of(const ifreq& request) {
  std::string_view name(request.ifr_name, IFNAMSIZ);
  return InterfaceInfo::named(name.substr(0, name.find('\0')));
}

Result<long> list_interfaces(u64 argument) {
  ifconf list = TRY(UserIn<ifconf>(argument).load());
  std::array<ifreq, InterfaceInfo::kCard> entries;
  size_t count = 0;
  for_each_interface([&](const InterfaceInfo& info) {
    if (!info.settings.address) return;
    entries[count] = reply_about(info);
    entries[count++].ifr_addr = pack(info.settings.address);
  });
  if (UserOut<ifreq> to(reinterpret_cast<u64>(list.ifc_req)); to) {
    count = std::min(count, std::max(list.ifc_len, 0) / sizeof(ifreq));
    TRY(to.write(entries.data(), count));
  }
  list.ifc_len = count * sizeof(ifreq);
  return answer(argument, list);
}

Result<long> query(u32 request, u64 argument) {
  ifreq asked = TRY(UserIn<ifreq>(argument).load());
  InterfaceInfo info =
      TRY(request == SIOCGIFNAME ? InterfaceInfo::numbered(asked.ifr_ifindex) : subject_of(asked));
  bool needs_address = request == SIOCGIFADDR || request == SIOCGIFNETMASK ||
                       request == SIOCGIFBRDADDR || request == SIOCGIFDSTADDR;
  if (needs_address && !info.settings.address) return Error(EADDRNOTAVAIL);

  ifreq reply = reply_about(info);
  switch (request) {
    case SIOCGIFNAME:
    case SIOCGIFINDEX: reply.ifr_ifindex = info.index; break;
    case SIOCGIFFLAGS: reply.ifr_flags = info.flags(); break;
    case SIOCGIFADDR:
    case SIOCGIFDSTADDR: reply.ifr_addr = pack(info.settings.address); break;
    case SIOCGIFNETMASK: reply.ifr_addr = pack(info.settings.netmask); break;
    case SIOCGIFBRDADDR: reply.ifr_addr = pack(info.broadcast_address()); break;
    case SIOCGIFMTU: reply.ifr_mtu = info.mtu(); break;
    case SIOCGIFHWADDR:
      reply.ifr_hwaddr.sa_family = info.hardware_type();
      std::ranges::copy(info.hardware_address, reply.ifr_hwaddr.sa_data);
      break;
    default: break;  // no metric, memory map or transmit queue
  }
  return answer(argument, reply);
}

Result<long> change(u32 request, u64 argument) {
  ifreq wanted = TRY(UserIn<ifreq>(argument).load());
  const InterfaceInfo info = TRY(subject_of(wanted));
  NetworkInterface::Settings settings = info.settings;
  u32 address = unpack(wanted.ifr_addr);
  if (request == SIOCSIFFLAGS) {
    constexpr u16 kFixed = IFF_UP | IFF_BROADCAST | IFF_LOOPBACK | IFF_POINTOPOINT | IFF_RUNNING;
    if (wanted.ifr_flags & ~kFixed)
      return UNIMPLEMENTED(EOPNOTSUPP, "ioctl", "flags of a network interface other than IFF_UP");
    settings.up = wanted.ifr_flags & IFF_UP;
  } else if (wanted.ifr_addr.sa_family != AF_INET) {
    return Error(EINVAL);
  } else if (request == SIOCSIFNETMASK) {
    if (!is_netmask(address)) return Error(EINVAL);
    settings.netmask = address;
  } else if (request == SIOCSIFBRDADDR) {
    if (address != info.broadcast_address()) return Error(EINVAL);
  } else if (address != settings.address) {
    if (IN_CLASSD(address) || IN_BADCLASS(address) || (info.is_card() && is_loopback(address)))
      return Error(EINVAL);
    settings.address = address, settings.netmask = default_netmask(address), settings.gateway = 0;
  }
  if (settings == info.settings) return 0;
  if (!info.is_card()) return UNIMPLEMENTED(EOPNOTSUPP, "ioctl", "changing the loopback interface");
  ethernet->configure(settings);
  return 0;
}

Result<long> change_route(u32 request, u64 argument) {
  rtentry route = TRY(UserIn<rtentry>(argument).load());
  if (route.rt_dst.sa_family != AF_INET) return Error(EAFNOSUPPORT);
  if (unpack(route.rt_dst) != INADDR_ANY)
    return UNIMPLEMENTED(EOPNOTSUPP, "ioctl", "changing any route but the default");
  if (!ethernet) return Error(ENETUNREACH);
  NetworkInterface::Settings settings = ethernet->status().settings;
  if (request == SIOCDELRT && !settings.gateway) return Error(ESRCH);
  settings.gateway = request == SIOCADDRT ? unpack(route.rt_gateway) : 0;
  if (request == SIOCADDRT &&
      (!settings.address || (settings.gateway ^ settings.address) & settings.netmask))
    return Error(ENETUNREACH);
  ethernet->configure(settings);
  return 0;
}

Result<long> change_ipv6_address(bool adds, u64 argument) {
  in6_ifreq wanted = TRY(UserIn<in6_ifreq>(argument).load());
  InterfaceInfo info = TRY(InterfaceInfo::numbered(wanted.ifr6_ifindex));
  IpAddress address = IpAddress::of(wanted.ifr6_addr);
  if (!address.is_ipv6() || address.is_multicast() || is_loopback(address))
    return Error(EADDRNOTAVAIL);
  if (!info.is_card() || address.is_link_local() ||
      wanted.ifr6_prefixlen != info.ipv6_prefix_length())
    return UNIMPLEMENTED(EOPNOTSUPP, "ioctl",
                         "IPv6 addresses other than eth0's global ones, of /64");
  auto slots = std::span(info.settings.ipv6_addresses).subspan(1);
  if (adds && std::ranges::count(slots, address)) return Error(EEXIST);
  auto slot = std::ranges::find(slots, adds ? IpAddress() : address);
  if (slot == slots.end()) return Error(adds ? ENOSPC : EADDRNOTAVAIL);
  *slot = adds ? address : IpAddress();
  ethernet->configure(info.settings);
  return 0;
}

Result<long> change_ipv6_route(bool adds, u64 argument) {
  in6_rtmsg route = TRY(UserIn<in6_rtmsg>(argument).load());
  if (route.rtmsg_dst_len)
    return UNIMPLEMENTED(EOPNOTSUPP, "ioctl", "changing any route but the default");
  if (!ethernet) return Error(ENODEV);
  NetworkInterface::Settings settings = ethernet->settings();
  if (!adds && !settings.ipv6_gateway) return Error(ESRCH);
  IpAddress gateway = adds ? IpAddress::of(route.rtmsg_gateway) : IpAddress();
  bool is_on_link =
      gateway.is_link_local() || settings.ipv6_source_for(gateway).prefix() == gateway.prefix();
  if (adds && (!gateway.prefix() || !is_on_link)) return Error(EHOSTUNREACH);
  settings.ipv6_gateway = gateway;
  ethernet->configure(settings);
  return 0;
}

}  // namespace

Result<long> interface_ioctl(int family, u32 request, u64 argument) {
  bool privileged = current_task().credentials().can(CAP_NET_ADMIN);
  bool adds = request == SIOCSIFADDR || request == SIOCADDRT;
  if (family == AF_INET6 && (adds || request == SIOCDIFADDR || request == SIOCDELRT)) {
    if (!privileged) return Error(EPERM);
    bool is_route = request == SIOCADDRT || request == SIOCDELRT;
    return (is_route ? change_ipv6_route : change_ipv6_address)(adds, argument);
  }
  switch (request) {
    case SIOCGIFCONF: return list_interfaces(argument);
    case SIOCGIFNAME:
    case SIOCGIFINDEX:
    case SIOCGIFFLAGS:
    case SIOCGIFADDR:
    case SIOCGIFDSTADDR:
    case SIOCGIFNETMASK:
    case SIOCGIFBRDADDR:
    case SIOCGIFMTU:
    case SIOCGIFHWADDR:
    case SIOCGIFMETRIC:
    case SIOCGIFMAP:
    case SIOCGIFTXQLEN: return query(request, argument);
    case SIOCSIFFLAGS:
    case SIOCSIFADDR:
    case SIOCSIFNETMASK:
    case SIOCSIFBRDADDR: return privileged ? change(request, argument) : Error(EPERM);
    case SIOCADDRT:
    case SIOCDELRT: return privileged ? change_route(request, argument) : Error(EPERM);
  }
  bool is_for_sockets = _IOC_TYPE(request) == SOCK_IOC_TYPE;
  if (!is_for_sockets) return Error(ENOTTY);
  TRY(UserIn<ifreq>(argument).load());
  if (request == SIOCATMARK) return Error(ENOTTY);
  return UNIMPLEMENTED(ENOTTY, "ioctl",
                       "socket requests for ARP, bridges, ethtool, MTUs and timestamps");
}
