/* The families, flags, options and requests of sockets. Nothing leaves the loopback interface. */
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "flags/probe.h"

#define MESSAGE_FLAGS "MSG_.*"
#define SOCKET_OPTIONS "SO_(?!.*_OLD).*"
#define IP_OPTION_NAMES "IP_(?!PMTUDISC|DEFAULT).*|MCAST_(?!..CLUDE).*"
#define IPV6_OPTION_NAMES "IPV6_(?!FL_|FLOWINFO_[FP]|PRIORITY_|TLV_|PMTUDISC|PREFER_).*"
#define TCP_OPTION_NAMES                                                                        \
  "TCP_(?!FLAG_|RESERVED|DATA_|MSS_|CA_|NLA_|CM_|MD5SIG_[MF]|RECEIVE_|REPAIR_O[NF]|QUEUES|(NO|" \
  "RECV|SEND)_Q).*"
#define UDP_OPTION_NAMES "UDP_(?!ENCAP_).*"

/* A datagram socket that is connected to itself. */
static int new_echo(void) {
  int fd = MUST(socket(AF_INET, SOCK_DGRAM, 0));
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  MUST(bind(fd, (void*)&address, sizeof address));
  MUST(getsockname(fd, (void*)&address, &(socklen_t){sizeof address}));
  MUST(connect(fd, (void*)&address, sizeof address));
  return fd;
}

FAMILY(domain, "socket socketpair: families", "sys/socket.h", "AF_(?!MAX).*") {
  return CALL(socket, x, SOCK_DGRAM);
}

FAMILY(type, "socket socketpair: types", "sys/socket.h", "SOCK_.*") {
  if (x == SOCK_RAW) return CALL(socket, AF_INET, x, IPPROTO_RAW);
  return CALL(socket, AF_UNIX, x & (SOCK_CLOEXEC | SOCK_NONBLOCK) ? x | SOCK_STREAM : x);
}

FAMILY(protocol, "socket: protocols of IP", "linux/in.h",
       "IPPROTO_(IP|ICMP|.*TCP|UDP.*|SCTP|L2TP)") {
  long result = CALL(socket, AF_INET, SOCK_STREAM, x);
  return result == -1 ? CALL(socket, AF_INET, SOCK_DGRAM, x) : result;
}

FAMILY(send, "sendto sendmsg sendmmsg", "sys/socket.h", MESSAGE_FLAGS) {
  int fds[2] = {new_echo()};
  if (x == MSG_OOB) MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
  return CALL(sendto, fds[0], "x", 1, x);
}

FAMILY(receive, "recvfrom recvmsg recvmmsg", "sys/socket.h", MESSAGE_FLAGS) {
  int fd = new_echo();
  MUST(write(fd, "x", 1));
  long result = CALL(recvfrom, fd, buffer, 1, x);
  return result == -1 && errno == EAGAIN ? 0 : result;
}

static long get_option(int domain, int type, int level, long name) {
  return CALL(getsockopt, MUST(socket(domain, type, 0)), level, name, buffer, &(socklen_t){256});
}

/* Most options take a flag or a number, and the rest take a structure that may be zeros. */
static long set_option(int domain, int type, int level, long name) {
  int fd = MUST(socket(domain, type, 0));
  if (CALL(setsockopt, fd, level, name, &(int){1}, sizeof(int)) == 0) return 0;
  return CALL(setsockopt, fd, level, name, buffer, 256);
}

FAMILY(get_socket, "getsockopt: SOL_SOCKET", "asm/socket.h", SOCKET_OPTIONS) {
  return get_option(AF_INET, SOCK_STREAM, SOL_SOCKET, x);
}

FAMILY(set_socket, "setsockopt: SOL_SOCKET", "asm/socket.h", SOCKET_OPTIONS) {
  return set_option(AF_INET, SOCK_STREAM, SOL_SOCKET, x);
}

FAMILY(get_ip, "getsockopt: IP", "linux/in.h", IP_OPTION_NAMES) {
  return get_option(AF_INET, SOCK_DGRAM, IPPROTO_IP, x);
}

FAMILY(set_ip, "setsockopt: IP", "linux/in.h", IP_OPTION_NAMES) {
  return set_option(AF_INET, SOCK_DGRAM, IPPROTO_IP, x);
}

FAMILY(get_ipv6, "getsockopt: IPv6", "linux/in6.h", IPV6_OPTION_NAMES) {
  return get_option(AF_INET6, SOCK_DGRAM, IPPROTO_IPV6, x);
}

FAMILY(set_ipv6, "setsockopt: IPv6", "linux/in6.h", IPV6_OPTION_NAMES) {
  return set_option(AF_INET6, SOCK_DGRAM, IPPROTO_IPV6, x);
}

FAMILY(get_tcp, "getsockopt: TCP", "linux/tcp.h", TCP_OPTION_NAMES) {
  return get_option(AF_INET, SOCK_STREAM, IPPROTO_TCP, x);
}

FAMILY(set_tcp, "setsockopt: TCP", "linux/tcp.h", TCP_OPTION_NAMES) {
  return set_option(AF_INET, SOCK_STREAM, IPPROTO_TCP, x);
}

FAMILY(get_udp, "getsockopt: UDP", "linux/udp.h", UDP_OPTION_NAMES) {
  return get_option(AF_INET, SOCK_DGRAM, IPPROTO_UDP, x);
}

FAMILY(set_udp, "setsockopt: UDP", "linux/udp.h", UDP_OPTION_NAMES) {
  return set_option(AF_INET, SOCK_DGRAM, IPPROTO_UDP, x);
}

FAMILY(set_netlink, "setsockopt: netlink", "linux/netlink.h",
       "NETLINK_(.*(_MEMBERSHIP|_ACK|_CHK|_NSID|_ERROR|_ENOBUFS)|PKTINFO)") {
  return set_option(AF_NETLINK, SOCK_RAW, SOL_NETLINK, x);
}

FAMILY(socket_ioctl, "ioctl: sockets", "linux/sockios.h asm/ioctls.h",
       "SIOC(?!.*_OLD).*|FIO[GS]ETOWN") {
  int fd = MUST(socket(AF_INET, SOCK_STREAM, 0));
  if (x < SIOCADDRT || x == SIOCGIFCONF) return CALL(ioctl, fd, x, buffer);
  /* As flags this keeps the interface up, and as an index it is the interface's own. */
  struct ifreq* request = (void*)buffer;
  *request = (struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP};
  return CALL(ioctl, fd, x, request);
}
