/* Asking about network interfaces, by ioctl, netlink and /proc/net. */
#include <ifaddrs.h>
#include <net/if.h>

#include "tests/runner/network.h"
#include "tests/test.h"

static struct ifreq ask(int request) {
  struct ifreq reply = {.ifr_name = "lo"};
  OK(ioctl(inet_socket(SOCK_DGRAM), request, &reply));
  return reply;
}

static const char* text_of(struct sockaddr address) {
  struct sockaddr_in inet;
  memcpy(&inet, &address, sizeof inet);
  return address_text(inet);
}

TEST(loopback) {
  EXPECT_EQ(ask(SIOCGIFFLAGS).ifr_flags, IFF_UP | IFF_LOOPBACK | IFF_RUNNING);
  EXPECT_EQ(ask(SIOCGIFMTU).ifr_mtu, 65536);
  EXPECT_TEXT(text_of(ask(SIOCGIFADDR).ifr_addr), "127.0.0.1:0");
  EXPECT_TEXT(text_of(ask(SIOCGIFNETMASK).ifr_addr), "255.0.0.0:0");
  EXPECT_EQ(if_nametoindex("lo"), 1);
  EXPECT_TEXT(if_indextoname(1, (char[IF_NAMESIZE]){0}), "lo");
}

TEST(listed_by_ioctl) {
  int fd = inet_socket(SOCK_DGRAM);
  struct ifreq entries[2] = {0};
  struct ifconf list = {.ifc_len = sizeof *entries + 1, .ifc_req = entries};
  OK(ioctl(fd, SIOCGIFCONF, &list));
  EXPECT_EQ(list.ifc_len, sizeof *entries);
  EXPECT_TEXT(entries[0].ifr_name, "lo");
  list.ifc_len = 1;
  OK(ioctl(fd, SIOCGIFCONF, &list));
  EXPECT_EQ(list.ifc_len, 0);
}

TEST(listed_by_netlink) {
  EXPECT_TEXT(if_nameindex()[0].if_name, "lo");
  struct ifaddrs* entry;
  OK(getifaddrs(&entry));
  while (entry && !(entry->ifa_addr && entry->ifa_addr->sa_family == AF_INET))
    entry = entry->ifa_next;
  EXPECT(entry);
  EXPECT_TEXT(entry->ifa_name, "lo");
  EXPECT_TEXT(text_of(*entry->ifa_addr), "127.0.0.1:0");
  EXPECT_TEXT(text_of(*entry->ifa_netmask), "255.0.0.0:0");
}

TEST(listener_is_in_proc) {
  int listener = loopback_listener();
  const char* line = FORMAT(" 0100007F:%04X 00000000:0000 0A ", port_of(listener));
  EXPECT(strcasestr(contents("/proc/net/tcp"), line));
  OK(close(listener));
  EXPECT(!strcasestr(contents("/proc/net/tcp"), line));
}

TEST(errors) {
  int fd = inet_socket(SOCK_DGRAM);
  FAILS(ioctl(fd, SIOCGIFFLAGS, &(struct ifreq){.ifr_name = "absent"}), ENODEV);
  FAILS(ioctl(fd, SIOCGIFNAME, &(struct ifreq){.ifr_ifindex = 99}), ENODEV);
  FAILS(ioctl(fd, SIOCGIFFLAGS, NULL), EFAULT);
  become(USER);
  FAILS(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo"}), EPERM);
}
