#include "kernel/ipc/socket/socket.hh"

#include <abel/abi.h>
#include <asm/ioctls.h>
#include <linux/sockios.h>

#include "kernel/ipc/socket/port.hh"
#include "kernel/proc/lacking.hh"
#include "kernel/signal/signal.hh"

namespace {

// Linux's limits. It doubles a buffer size that a program asks for, to allow for overhead.
constexpr u32 kLeastSendBuffer = 4608, kLeastReceiveBuffer = 2304, kLargestBuffer = 1 << 29;

constexpr int kLinuxFamilies = 46;

bool is_switch(int name) {
  static constexpr int kSwitches[] = {SO_DEBUG,     SO_REUSEADDR, SO_DONTROUTE, SO_BROADCAST,
                                      SO_KEEPALIVE, SO_OOBINLINE, SO_REUSEPORT, SO_PASSCRED};
  return std::ranges::find(kSwitches, name) != std::end(kSwitches);
}

Result<Nanoseconds> load_timeout(const OptionValue& value) {
  timeval time = TRY(value.load<timeval>());
  if (time.tv_usec < 0 || time.tv_usec >= kSecond / kMicrosecond) return Error(EDOM);
  if (time.tv_sec < 0) return 0;
  Nanoseconds timeout = TRY(to_nanoseconds(time));
  return timeout ? timeout : kForever;
}

timeval describe_timeout(Nanoseconds timeout) {
  return to_timeval(timeout == kForever ? 0 : timeout);
}

}  // namespace

Result<SocketAddress> SocketAddress::load(UserIn<u8> from, int size) {
  SocketAddress address;
  address.size_ = size;
  if (address.size_ > sizeof address.bytes_) return Error(EINVAL);
  TRY(from.read(address.bytes_, size));
  return address;
}

Result<> SocketAddress::store(UserOut<u8> to, UserInOut<int> capacity) const {
  int room = TRY(capacity.load());
  if (room < 0) return Error(EINVAL);
  TRY(to.write(bytes_, std::min<size_t>(room, size_)));
  return capacity.store(size_);
}

Result<> Incoming::add_control(int level, int type, std::span<const u8> data) {
  size_t size = std::min(sizeof(cmsghdr) + data.size(), control_room);
  if (size < sizeof(cmsghdr) + data.size()) result_flags |= MSG_CTRUNC;
  if (size < sizeof(cmsghdr)) return {};
  TRY(UserOut<cmsghdr>(control.address()).store({size, level, type}));
  TRY((control + sizeof(cmsghdr)).write(data.data(), size - sizeof(cmsghdr)));
  size = std::min(round_up(size, alignof(cmsghdr)), control_room);
  control = control + size;
  control_room -= size;
  return {};
}

SocketFamily::SocketFamily(int number, Factory factory)
    : next_(std::exchange(first_, this)), number_(number), factory_(factory) {}

Result<Ref<Socket>> SocketFamily::create(int family, int type, int protocol) {
  int flags = type & ~SOCK_TYPE_MASK;
  type &= SOCK_TYPE_MASK;
  if (flags & ~(SOCK_NONBLOCK | SOCK_CLOEXEC | O_ANYFD | SOCK_UNORDERED)) return Error(EINVAL);
  if (type > SOCK_PACKET || ((flags & SOCK_UNORDERED) && type != SOCK_DGRAM)) return Error(EINVAL);
  for (const SocketFamily* known = first_; known; known = known->next_) {
    if (known->number_ == family) return known->factory_({family, type, protocol, flags});
  }
  if (family <= AF_UNSPEC || family >= kLinuxFamilies) return Error(EAFNOSUPPORT);
  return LACKING(EAFNOSUPPORT, "socket", "socket families other than Unix, IPv4, IPv6 and netlink");
}

Socket::Socket(const Recipe& recipe)
    : File(O_RDWR | (recipe.flags & SOCK_NONBLOCK), LastClose::kObserved),
      family_(recipe.family),
      type_(recipe.type),
      protocol_(recipe.protocol),
      user_(current_task().credentials().user.effective),
      group_(current_task().credentials().group.effective),
      number_(allocate_inode_number()) {}

File::Identity Socket::identity() const {
  return {"socket", S_IFSOCK | S_IRWXU | S_IRWXG | S_IRWXO, number_, user_, group_};
}

Result<size_t> Socket::read(IoBuffer& to) {
  if (!to.remaining()) return 0;
  Incoming message;
  return receive(to, message);
}

[[gnu::noinline]] Result<size_t> Socket::write(IoBuffer& from) { return Socket::send(from, {}); }

[[gnu::noinline]] Result<size_t> Socket::send(IoBuffer& from, const Outgoing& message) {
  Result<size_t> sent = transmit(from, message);
  if (sent.error() == EPIPE && type_ == SOCK_STREAM && !(message.flags & MSG_NOSIGNAL)) {
    send_signal(current_task(), SIGPIPE);
  }
  return sent;
}

Result<long> Socket::ioctl(u32 request, u64 argument) {
  switch (request) {
    case SIOCINQ:
      if (port().state == Port::State::kListening) return Error(EINVAL);
      return answer<int>(argument,
                         type_ == SOCK_STREAM ? port().stream.size() : port().mailbox.next_size());
    case SIOCOUTQ: {
      Borrowed<Port> peer = port().peer();
      return answer<int>(argument, peer ? peer->stream.size() : 0);
    }
    case SIOCATMARK: return answer<int>(argument, port().is_at_urgent_byte());
    case FIOGETOWN:
    case SIOCGPGRP: return answer(argument, signal_owner.load().id);
  }
  return interface_ioctl(request, argument);
}

Result<> Socket::get_option(int level, int name, OptionValue& value) {
  if (level != SOL_SOCKET) return Error(EOPNOTSUPP);
  if (is_switch(name)) return value.store(int{options_.is_on(name)});
  switch (name) {
    case SO_DOMAIN: return value.store(int{family_});
    case SO_TYPE: return value.store(int{type_});
    case SO_PROTOCOL: return value.store(int{protocol_});
    case SO_ACCEPTCONN: return value.store(int{port().state == Port::State::kListening});
    case SO_ERROR: return value.store(port().take_error());
    case SO_SNDBUF: return value.store(options_.send_buffer);
    case SO_RCVBUF: return value.store(options_.receive_buffer);
    case SO_SNDLOWAT: return value.store(1);
    case SO_RCVLOWAT: return value.store(options_.receive_low_water);
    case SO_SNDTIMEO: return value.store(describe_timeout(options_.send_timeout));
    case SO_RCVTIMEO: return value.store(describe_timeout(options_.receive_timeout));
    case SO_PRIORITY: return value.store(options_.priority);
    case SO_LINGER: return value.store(options_.lingering);
  }
  return Error(ENOPROTOOPT);
}

Result<> Socket::set_option(int level, int name, const OptionValue& value) {
  if (level != SOL_SOCKET) return Error(EOPNOTSUPP);
  int number = TRY(value.load<int>());
  bool forced = name == SO_SNDBUFFORCE || name == SO_RCVBUFFORCE;
  if (forced && !current_task().credentials().privileged()) return Error(EPERM);
  u32 buffer = 2 * std::min<u32>(number, forced ? kLargestBuffer : kDefaultBuffer);

  switch (name) {
    case SO_SNDBUF:
    case SO_SNDBUFFORCE: options_.send_buffer = std::max(buffer, kLeastSendBuffer); break;
    case SO_RCVBUF:
    case SO_RCVBUFFORCE: options_.receive_buffer = std::max(buffer, kLeastReceiveBuffer); break;
    case SO_RCVLOWAT:
      options_.receive_low_water = number < 0 ? INT32_MAX : std::max(number, 1);
      break;
    case SO_SNDTIMEO: options_.send_timeout = TRY(load_timeout(value)); break;
    case SO_RCVTIMEO: options_.receive_timeout = TRY(load_timeout(value)); break;
    case SO_PRIORITY: options_.priority = number; break;
    case SO_LINGER: options_.lingering = {number != 0, TRY(value.load<linger>()).l_linger}; break;
    default:
      if (!is_switch(name))
        return LACKING(ENOPROTOOPT, "setsockopt",
                       "socket options for timestamps, filters, marks and devices");
      options_.switches = (options_.switches & ~(u64{1} << name)) | u64{number != 0} << name;
  }
  port().wants_urgent_inline = options_.is_on(SO_OOBINLINE);
  options_changed();
  return {};
}
