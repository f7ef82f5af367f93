/* Abel starts its interfaces itself. Debian's Linux leaves that to its first process. */
#include <abel.h>
#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <net/route.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "init.h"

/* The first fields of the boot option ip. */
enum { OWN, SERVER, GATEWAY, NETMASK, FIELDS };

static bool bring_up(int fd, struct ifreq request) {
  if (ioctl(fd, SIOCGIFFLAGS, &request) < 0) return false;
  request.ifr_flags |= IFF_UP;
  return ioctl(fd, SIOCSIFFLAGS, &request) == 0;
}

/* As Abel does for its lease, it goes on in the end without one. */
static void await_link(int fd, struct ifreq card) {
  enum { TRIES = 1500, PAUSE_MICROSECONDS = 10000 };
  for (int tries = 0; tries < TRIES; tries++) {
    if (ioctl(fd, SIOCGIFFLAGS, &card) < 0 || card.ifr_flags & IFF_RUNNING) return;
    usleep(PAUSE_MICROSECONDS);
  }
}

static bool parse_address(const char* text, struct sockaddr* result) {
  struct sockaddr_in address = {.sin_family = AF_INET};
  if (!text || inet_pton(AF_INET, text, &address.sin_addr) != 1) return false;
  memcpy(result, &address, sizeof address);
  return true;
}

/* Obeys the form ADDRESS::GATEWAY:NETMASK, and leaves the card alone for any other. */
static bool configure_card(int fd, char* option) {
  const char* fields[FIELDS];
  for (int i = 0; i < FIELDS; i++) fields[i] = strsep(&option, ":");

  struct ifreq card = {.ifr_name = "eth0"};
  if (!parse_address(fields[OWN], &card.ifr_addr)) return true;
  if (ioctl(fd, SIOCSIFADDR, &card) < 0) return false;
  if (parse_address(fields[NETMASK], &card.ifr_netmask) && ioctl(fd, SIOCSIFNETMASK, &card) < 0) {
    return false;
  }
  if (!bring_up(fd, card)) return false;
  await_link(fd, card);

  struct rtentry route = {.rt_dst.sa_family = AF_INET,
                          .rt_genmask.sa_family = AF_INET,
                          .rt_flags = RTF_UP | RTF_GATEWAY};
  return !parse_address(fields[GATEWAY], &route.rt_gateway) || ioctl(fd, SIOCADDRT, &route) == 0 ||
         errno == EEXIST;
}

void start_network(void) {
  const int fd = socket(AF_INET, SOCK_DGRAM, 0);
  if (!bring_up(fd, (struct ifreq){.ifr_name = "lo"})) perror("init: lo");
  char* option = abel_is_native() ? NULL : boot_option("ip");
  if (option && !configure_card(fd, option)) perror("init: eth0");
  free(option);
  close(fd);
}
