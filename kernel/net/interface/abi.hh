// Linux's headers about interfaces, routes and errors, and what they leave to the C library.
#pragma once

#include "kernel/net/address/endpoint.hh"

// In these headers it always holds an IPv4 or a hardware address.
struct sockaddr {
  u16 sa_family;
  u8 sa_data[14];
};
#define _SYS_SOCKET_H  // or the next header brings in the C library's
#include <linux/errqueue.h>
#include <linux/if_arp.h>
#include <linux/route.h>

// The states of TCP that a program can see here, as Linux numbers them.
enum TcpState : u8 {
  kTcpEstablished = 1,
  kTcpSynSent = 2,
  kTcpFinWait2 = 5,
  kTcpClose = 7,
  kTcpCloseWait = 8,
  kTcpListen = 10
};
