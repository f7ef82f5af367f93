#include "kernel/net/socket/socket.hh"

#include <asm/ioctls.h>
#include <linux/sockios.h>

#include "kernel/ipc/poll/io_signal.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/net/interface/ioctl.hh"
#include "kernel/signal/signal.hh"

namespace {
constexpr int kLinuxFamilies = 46;
}

SocketFamily::SocketFamily(int number, Factory factory)
    : next_(std::exchange(first_, this)), number_(number), factory_(factory) {}

Result<Ref<Socket>> SocketFamily::create(int family, int type, int protocol) {
  int flags = type & ~SOCK_TYPE_MASK;
  type &= SOCK_TYPE_MASK;
  if (flags & ~kFlags) return Error(EINVAL);
  if (family < 0 || family >= kLinuxFamilies) return Error(EAFNOSUPPORT);
  if (type > SOCK_PACKET || ((flags & SOCK_UNORDERED) && type != SOCK_DGRAM)) return Error(EINVAL);
  for (const SocketFamily* known = first_; known; known = known->next_) {
    if (known->number_ == family) return known->factory_({family, type, protocol, flags});
  }
  if (family == AF_UNSPEC) return Error(EAFNOSUPPORT);
  return UNIMPLEMENTED(EAFNOSUPPORT, "socket",
                       "socket families other than Unix, IPv4, IPv6 and netlink");
}

Socket::Socket(const Parameters& parameters, Ref<Sock> sock)
    : File(O_RDWR | (parameters.flags & SOCK_NONBLOCK), LastClose::kObserved),
      sock_(std::move(sock)),
      family_(parameters.family),
      type_(parameters.type),
      protocol_(parameters.protocol),
      group_(current_task().credentials().group.fs) {
  sock_->user = current_task().credentials().user.fs;
  sock_->inode_number = allocate_inode_number();
}

File::Identity Socket::identity() const {
  return {"socket", S_IFSOCK | S_IRWXU | S_IRWXG | S_IRWXO, sock().inode_number, sock().user,
          group_};
}

Result<> Socket::check_for_connection() {
  if (type_ != SOCK_STREAM && type_ != SOCK_SEQPACKET) return {};
  if (sock().state != Sock::State::kListening) return Error(EINVAL);
  return nonblocking() && !(poll(nullptr) & POLLIN) ? Error(EAGAIN) : Result<>();
}

Result<size_t> Socket::read(IoBuffer& to) {
  if (!to.remaining()) return 0;
  IncomingMessage message;
  return receive(to, message);
}

// These two stay out of the flattened fast paths of StreamSocket.
[[gnu::noinline]] Result<size_t> Socket::write(IoBuffer& from) { return Socket::send(from, {}); }

[[gnu::noinline]] Result<size_t> Socket::send(IoBuffer& from, const OutgoingMessage& message) {
  Result<size_t> sent = transmit(from, message);
  if (sent.error() == EPIPE && type_ == SOCK_STREAM && !(message.flags & MSG_NOSIGNAL)) {
    send_signal(current_task(), SIGPIPE);
  }
  return sent;
}

Result<long> Socket::ioctl(u32 request, u64 argument) {
  switch (request) {
    case SIOCINQ:
      if (sock().state == Sock::State::kListening) return Error(EINVAL);
      return answer(argument, unread());
    case SIOCOUTQ:
      if (sock().state == Sock::State::kListening && family_ != AF_UNIX) return Error(EINVAL);
      return answer(argument, unsent());
    case SIOCATMARK:
      if (family_ == AF_UNIX) return Error(EOPNOTSUPP);
      break;
    case FIOSETOWN:
    case SIOCSPGRP:
      return control_io_signals(current_task(), *this, F_SETOWN, TRY(UserIn<int>(argument).load()));
    case FIOGETOWN:
    case SIOCGPGRP: return answer(argument, signal_owner.load().id);
  }
  return interface_ioctl(family_, request, argument);
}
