// Linux's headers about interfaces, routes and errors, and what they leave to the C library.
#pragma once

#include "kernel/net/address/endpoint.hh"
#include "kernel/time/units.hh"

// In these headers it always holds an IPv4 or a hardware address.
struct sockaddr {
  u16 sa_family;
  u8 sa_data[14];
};
#define _SYS_SOCKET_H  // or the next header brings in the C library's
#include <linux/errqueue.h>
#include <linux/if_arp.h>
#include <linux/route.h>
