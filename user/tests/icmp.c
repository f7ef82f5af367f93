/* Raw sockets for ICMP, as ping uses them. */
#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>

#include "tests/runner/network.h"
#include "tests/test.h"

enum { ICMP_FILTER = 1, IDENTIFIER = 0x1234 };

struct echo {
  struct icmphdr header;
  char text[4];
};

struct received_echo {
  struct iphdr ip;
  struct echo echo;
};

static void send_echo_request(int fd, uint16_t checksum_error) {
  struct echo request = {{.type = ICMP_ECHO, .un.echo.id = IDENTIFIER}, "\1\0\0\0"};
  request.header.checksum = (uint16_t)~(ICMP_ECHO + IDENTIFIER + 1) ^ checksum_error;
  EXPECT_EQ(sendto(fd, &request, sizeof request, 0, LOOPBACK(0)), sizeof request);
}

static int next_type(int fd) {
  struct received_echo packet;
  EXPECT_EQ(read(fd, &packet, sizeof packet), sizeof packet);
  EXPECT_EQ(packet.ip.protocol, IPPROTO_ICMP);
  EXPECT_EQ(ntohl(packet.ip.saddr), INADDR_LOOPBACK);
  EXPECT_EQ(packet.echo.header.un.echo.id, IDENTIFIER);
  return packet.echo.header.type;
}

TEST(every_socket_hears_the_request_and_the_reply) {
  const int sender = OK(socket(AF_INET, SOCK_RAW, IPPROTO_ICMP));
  const int other = OK(socket(AF_INET, SOCK_RAW, IPPROTO_ICMP));
  set_option(sender, SOL_RAW, ICMP_FILTER, 1 << ICMP_ECHO);
  EXPECT_EQ(get_option(sender, SOL_RAW, ICMP_FILTER), 1 << ICMP_ECHO);
  send_echo_request(sender, 0);
  EXPECT_EQ(next_type(sender), ICMP_ECHOREPLY);
  EXPECT_EQ(next_type(other), ICMP_ECHO);
  EXPECT_EQ(next_type(other), ICMP_ECHOREPLY);
}

TEST(damaged_request_gets_no_reply) {
  const int fd = OK(socket(AF_INET, SOCK_RAW, IPPROTO_ICMP));
  send_echo_request(fd, 1);
  send_echo_request(fd, 0);
  EXPECT_EQ(next_type(fd), ICMP_ECHO);
  EXPECT_EQ(next_type(fd), ICMP_ECHO);
  EXPECT_EQ(next_type(fd), ICMP_ECHOREPLY);
}

TEST(version_6_has_its_checksum_filled_in) {
  const int fd = OK(socket(AF_INET6, SOCK_RAW, IPPROTO_ICMPV6));
  struct icmp6_filter filter;
  ICMP6_FILTER_SETBLOCKALL(&filter);
  ICMP6_FILTER_SETPASS(ICMP6_ECHO_REPLY, &filter);
  OK(setsockopt(fd, IPPROTO_ICMPV6, ICMP6_FILTER, &filter, sizeof filter));
  const struct sockaddr_in6 self = {AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
  OK(connect(fd, (const struct sockaddr*)&self, sizeof self));
  struct icmp6_hdr message = {.icmp6_type = ICMP6_ECHO_REQUEST, .icmp6_id = IDENTIFIER};
  EXPECT_EQ(write(fd, &message, sizeof message), sizeof message);
  EXPECT_EQ(read(fd, &message, sizeof message), sizeof message);
  EXPECT_EQ(message.icmp6_type, ICMP6_ECHO_REPLY);
  EXPECT_EQ(message.icmp6_id, IDENTIFIER);
}

TEST(needs_privilege) {
  become(1000);
  FAILS(socket(AF_INET, SOCK_RAW, IPPROTO_ICMP), EPERM);
  FAILS(socket(AF_INET6, SOCK_RAW, IPPROTO_ICMPV6), EPERM);
  FAILS(socket(AF_INET, SOCK_DGRAM, IPPROTO_ICMP), EACCES);
}
