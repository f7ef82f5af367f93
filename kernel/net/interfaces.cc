// What ifconfig and route ask about the two interfaces, lo and eth0.
#include <linux/sockios.h>

#include "kernel/net/uplink.hh"
#include "kernel/proc/task.hh"

// Linux's headers leave this to the C library. In these requests it always holds an IPv4 or a
// hardware address.
struct sockaddr {
  u16 sa_family;
  u8 sa_data[14];
};
#define _SYS_SOCKET_H  // or the next header brings in the C library's
#include <linux/if_arp.h>
#include <linux/route.h>

namespace {

constexpr int kLoopbackIndex = 1, kUplinkIndex = 2, kLoopbackMtu = 65536;
constexpr std::array<std::string_view, 3> kNames = {"", "lo", "eth0"};

int last_index() { return uplink ? kUplinkIndex : kLoopbackIndex; }

Uplink::Settings settings_of(int index) {
  if (index == kUplinkIndex) return uplink->settings();
  return {.address = INADDR_LOOPBACK, .netmask = IN_CLASSA_NET, .up = true};
}

sockaddr pack(u32 address) { return std::bit_cast<sockaddr>(Endpoint{address}.raw()); }
u32 unpack(const sockaddr& address) {
  return Endpoint::of(std::bit_cast<sockaddr_in>(address)).address;
}

ifreq named(int index) {
  ifreq request{};
  kNames[index].copy(request.ifr_name, IFNAMSIZ);
  return request;
}

Result<int> index_in(const ifreq& request) {
  std::string_view name(request.ifr_name, IFNAMSIZ);
  for (int index = kLoopbackIndex; index <= last_index(); index++) {
    if (name.substr(0, name.find('\0')) == kNames[index]) return index;
  }
  return Error(ENODEV);
}

Result<long> list_interfaces(u64 argument) {
  ifconf list = TRY(UserIn<ifconf>(argument).load());
  UserOut<ifreq> entries(reinterpret_cast<u64>(list.ifc_req));
  int count = 0;
  for (int index = kLoopbackIndex; index <= last_index(); index++) {
    if (!settings_of(index).address) continue;
    if (entries && (count + 1) * int{sizeof(ifreq)} > list.ifc_len) break;
    ifreq entry = named(index);
    entry.ifr_addr = pack(settings_of(index).address);
    if (entries) TRY((entries + count).store(entry));
    count++;
  }
  list.ifc_len = count * sizeof(ifreq);
  return answer(argument, list);
}

Result<long> query(u32 request, u64 argument) {
  ifreq reply = TRY(UserIn<ifreq>(argument).load());
  int index = request == SIOCGIFNAME ? reply.ifr_ifindex : TRY(index_in(reply));
  if (index < kLoopbackIndex || index > last_index()) return Error(ENODEV);
  bool is_card = index == kUplinkIndex;
  Uplink::Settings settings = settings_of(index);
  bool needs_address = request == SIOCGIFADDR || request == SIOCGIFNETMASK ||
                       request == SIOCGIFBRDADDR || request == SIOCGIFDSTADDR;
  if (needs_address && !settings.address) return Error(EADDRNOTAVAIL);

  reply = named(index);
  switch (request) {
    case SIOCGIFNAME:
    case SIOCGIFINDEX: reply.ifr_ifindex = index; break;
    case SIOCGIFFLAGS:
      reply.ifr_flags =
          (is_card ? IFF_BROADCAST : IFF_LOOPBACK) | (settings.up ? IFF_UP | IFF_RUNNING : 0);
      break;
    case SIOCGIFADDR:
    case SIOCGIFDSTADDR: reply.ifr_addr = pack(settings.address); break;
    case SIOCGIFNETMASK: reply.ifr_addr = pack(settings.netmask); break;
    case SIOCGIFBRDADDR:
      reply.ifr_addr = pack(is_card ? settings.address | ~settings.netmask : 0);
      break;
    case SIOCGIFMTU: reply.ifr_mtu = is_card ? Uplink::kMtu : kLoopbackMtu; break;
    case SIOCGIFHWADDR:
      reply.ifr_hwaddr.sa_family = is_card ? ARPHRD_ETHER : ARPHRD_LOOPBACK;
      if (is_card) std::ranges::copy(uplink->hardware_address(), reply.ifr_hwaddr.sa_data);
      break;
    default: break;  // no metric, memory map or transmit queue
  }
  return answer(argument, reply);
}

Result<long> change(u32 request, u64 argument) {
  ifreq wanted = TRY(UserIn<ifreq>(argument).load());
  int index = TRY(index_in(wanted));
  const Uplink::Settings old = settings_of(index);
  Uplink::Settings settings = old;
  u32 address = unpack(wanted.ifr_addr);
  if (request == SIOCSIFFLAGS) {
    settings.up = wanted.ifr_flags & IFF_UP;
  } else if (wanted.ifr_addr.sa_family != AF_INET) {
    return Error(EINVAL);
  } else if (request == SIOCSIFNETMASK) {
    if (~address & (~address + 1)) return Error(EINVAL);
    settings.netmask = address;
  } else if (request == SIOCSIFBRDADDR) {
    if (address != (old.address | ~old.netmask)) return Error(EINVAL);
  } else {
    settings.address = address;
    settings.netmask = IN_CLASSA(address)   ? IN_CLASSA_NET
                       : IN_CLASSB(address) ? IN_CLASSB_NET
                                            : IN_CLASSC_NET;
  }
  if (settings == old) return 0;
  if (index == kLoopbackIndex) return Error(EOPNOTSUPP);
  uplink->configure(settings);
  return 0;
}

// The only route that can be changed is the default one.
Result<long> change_route(u32 request, u64 argument) {
  rtentry route = TRY(UserIn<rtentry>(argument).load());
  if (unpack(route.rt_dst) != INADDR_ANY) return Error(EOPNOTSUPP);
  if (!uplink) return Error(ENETUNREACH);
  Uplink::Settings settings = uplink->settings();
  if (request == SIOCDELRT && !settings.gateway) return Error(ESRCH);
  settings.gateway = request == SIOCADDRT ? unpack(route.rt_gateway) : 0;
  if (request == SIOCADDRT && (settings.gateway ^ settings.address) & settings.netmask)
    return Error(ENETUNREACH);
  uplink->configure(settings);
  return 0;
}

}  // namespace

Result<long> interface_ioctl(u32 request, u64 argument) {
  bool privileged = current_task().credentials().privileged();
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
  return Error(ENOTTY);
}
