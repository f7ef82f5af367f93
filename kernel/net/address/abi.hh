// The parts of the socket interface that Linux leaves out of its UAPI headers.
#pragma once

#include <asm/socket.h>
#include <linux/fcntl.h>
#include <linux/socket.h>
#include <linux/uio.h>

#include "kernel/lib/base.hh"

inline constexpr int AF_UNSPEC = 0, AF_UNIX = 1, AF_INET = 2, AF_INET6 = 10;

inline constexpr int SOCK_STREAM = 1, SOCK_DGRAM = 2, SOCK_RAW = 3, SOCK_SEQPACKET = 5,
                     SOCK_PACKET = 10, SOCK_TYPE_MASK = 0xf, SOCK_NONBLOCK = O_NONBLOCK,
                     SOCK_CLOEXEC = O_CLOEXEC;

inline constexpr int MSG_OOB = 0x1, MSG_PEEK = 0x2, MSG_DONTROUTE = 0x4, MSG_CTRUNC = 0x8,
                     MSG_PROBE = 0x10, MSG_TRUNC = 0x20, MSG_DONTWAIT = 0x40, MSG_WAITALL = 0x100,
                     MSG_ERRQUEUE = 0x2000, MSG_NOSIGNAL = 0x4000, MSG_MORE = 0x8000,
                     MSG_WAITFORONE = 0x10000, MSG_FASTOPEN = 0x20000000,
                     MSG_CMSG_CLOEXEC = 0x40000000, MSG_CMSG_COMPAT = INT32_MIN;

inline constexpr int SHUT_RD = 0, SHUT_WR = 1, SHUT_RDWR = 2;
inline constexpr int SCM_RIGHTS = 1, SCM_CREDENTIALS = 2;
inline constexpr int SOMAXCONN = 4096;

struct msghdr {
  u64 msg_name;
  int msg_namelen;
  u64 msg_iov, msg_iovlen;
  u64 msg_control, msg_controllen;
  int msg_flags;
};

struct mmsghdr {
  msghdr msg_hdr;
  u32 msg_len;
};

// Its data follows, and then padding to a multiple of eight bytes.
struct cmsghdr {
  u64 cmsg_len;
  int cmsg_level, cmsg_type;
};

struct ucred {
  int pid;
  u32 uid, gid;
  bool operator==(const ucred&) const = default;
};

struct linger {
  int l_onoff, l_linger;
};
