/* IPv6 and UDP-Lite, on the loopback interface. */
#include "tests/runner/network.h"
#include "tests/test.h"

static struct sockaddr* address_of(struct sockaddr_in6* address, const char* text, int port) {
  *address = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
  EXPECT_EQ(inet_pton(AF_INET6, text, &address->sin6_addr), 1);
  return (struct sockaddr*)address;
}
#define INET6(text, port) \
  address_of(&(struct sockaddr_in6){0}, text, port), sizeof(struct sockaddr_in6)

static const char* host_of(const struct sockaddr_in6* address) {
  static char text[INET6_ADDRSTRLEN];
  return inet_ntop(AF_INET6, &address->sin6_addr, text, sizeof text);
}

/* Gives the port number. */
static int bind_to(int fd, const char* host) {
  struct sockaddr_in6 address;
  OK(bind(fd, INET6(host, 0)));
  OK(getsockname(fd, (struct sockaddr*)&address, &(socklen_t){sizeof address}));
  EXPECT_TEXT(host_of(&address), host);
  return ntohs(address.sin6_port);
}

static const char* accepted_host(int listener) {
  struct sockaddr_in6 peer;
  OK(accept(listener, (struct sockaddr*)&peer, &(socklen_t){sizeof peer}));
  return host_of(&peer);
}

static int socket6(int type) { return OK(socket(AF_INET6, type, 0)); }

TEST(listener_hears_both_versions) {
  const int listener = socket6(SOCK_STREAM);
  const int port = bind_to(listener, "::");
  OK(listen(listener, 4));
  OK(connect(socket6(SOCK_STREAM), INET6("::1", port)));
  EXPECT_TEXT(accepted_host(listener), "::1");
  connected_to(SOCK_STREAM, port);
  EXPECT_TEXT(accepted_host(listener), "::ffff:127.0.0.1");
  FAILS(bind(inet_socket(SOCK_STREAM), LOOPBACK(port)), EADDRINUSE);
}

TEST(only_version_6) {
  const int listener = socket6(SOCK_STREAM);
  set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 1);
  const int port = bind_to(listener, "::");
  OK(listen(listener, 4));
  FAILS(connect(inet_socket(SOCK_STREAM), LOOPBACK(port)), ECONNREFUSED);
  OK(bind(inet_socket(SOCK_STREAM), INET("0.0.0.0", port)));
  FAILS(bind(socket6(SOCK_STREAM), INET6("::1", port)), EADDRINUSE);
}

TEST(version_4_listener_needs_a_mapped_address) {
  const int port = port_of(loopback_listener());
  FAILS(connect(socket6(SOCK_STREAM), INET6("::1", port)), ECONNREFUSED);
  OK(connect(socket6(SOCK_STREAM), INET6("::ffff:127.0.0.1", port)));
  FAILS(bind(socket6(SOCK_STREAM), INET6("2001:db8::1", 0)), EADDRNOTAVAIL);
}

/* glibc's getaddrinfo relies on this. */
TEST(unspecified_address_keeps_its_version) {
  struct sockaddr_in6 own;
  const int fd = socket6(SOCK_DGRAM);
  OK(connect(fd, INET("0.0.0.0", 9)));
  OK(getsockname(fd, (struct sockaddr*)&own, &(socklen_t){sizeof own}));
  EXPECT_TEXT(host_of(&own), "::ffff:127.0.0.1");
  OK(connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)));
  OK(connect(fd, INET6("::", 9)));
  OK(getsockname(fd, (struct sockaddr*)&own, &(socklen_t){sizeof own}));
  EXPECT_TEXT(host_of(&own), "::1");
}

TEST(datagram_shows_its_hop_limit) {
  const int receiver = socket6(SOCK_DGRAM), sender = socket6(SOCK_DGRAM);
  const int port = bind_to(receiver, "::1");
  set_option(receiver, IPPROTO_IPV6, IPV6_RECVHOPLIMIT, 1);
  set_option(sender, IPPROTO_IPV6, IPV6_UNICAST_HOPS, 7);
  OK(sendto(sender, "x", 1, 0, INET6("::1", port)));

  struct sockaddr_in6 from;
  struct cmsghdr control[2];
  struct msghdr message = {.msg_name = &from,
                           .msg_namelen = sizeof from,
                           .msg_control = control,
                           .msg_controllen = sizeof control};
  OK(recvmsg(receiver, &message, 0));
  EXPECT_TEXT(host_of(&from), "::1");
  EXPECT_EQ(control->cmsg_type, IPV6_HOPLIMIT);
  EXPECT_EQ(*(int*)CMSG_DATA(control), 7);
}

TEST(udp_lite_has_ports_of_its_own) {
  const int plain = loopback_socket(SOCK_DGRAM | SOCK_NONBLOCK);
  const int lite = OK(socket(AF_INET, SOCK_DGRAM, IPPROTO_UDPLITE));
  OK(bind(lite, LOOPBACK(port_of(plain))));
  OK(sendto(lite, "lite", 4, 0, LOOPBACK(port_of(plain))));
  EXPECT_TEXT(take(lite, 10), "lite");
  FAILS(read(plain, &(char){0}, 1), EAGAIN);
}
