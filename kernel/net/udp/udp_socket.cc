// UDP sockets. A sender never waits: a datagram that finds no room is lost.
#include "kernel/net/interface/abi.hh"
// That header keeps these from the C library's headers.
#include <linux/icmp.h>
#include <linux/icmpv6.h>
#include <linux/udp.h>

#include "kernel/log/unimplemented.hh"
#include "kernel/net/inet/packet_socket.hh"
#include "kernel/net/interface/interface_info.hh"
#include "kernel/net/socket/datagram_socket.hh"
#include "kernel/net/udp/udp_sock.hh"

namespace {

using enum Sock::State;

constexpr size_t kIpv4Headers = 28, kIpv6Headers = 48;

size_t largest_payload(IpAddress address) {
  return address.is_ipv6() ? InterfaceInfo::kLoopbackMtu - kIpv6Headers : UINT16_MAX - kIpv4Headers;
}

class UdpSocket final : public DatagramSocket<PacketSocket, UdpSocket>,
                        public SlabAllocated<UdpSocket> {
 public:
  UdpSocket(const Parameters& parameters, Ref<UdpSock> sock)
      : DatagramSocket(parameters, std::move(sock)) {}

  Result<> connect(const SocketAddress& address) override;

  Result<> check_level(int level) const override {
    return level == IPPROTO_UDP ? Result<>() : InetSocket::check_level(level);
  }
  Result<> get_option(int level, int name, const OptionOut& value) override;
  Result<> set_option(int level, int name, const OptionIn& value) override;
  u32 unsent() const override { return corked_cost_.load(relaxed); }

 private:
  friend DatagramSocket;
  ~UdpSocket() override { delete *corked_.lock(); }

  UdpSock& sock() const { return static_cast<UdpSock&>(Socket::sock()); }
  bool is_own_level(int level) const { return level == IPPROTO_UDP || level == protocol(); }

  Result<> autobind();
  Result<> check_size(Endpoint to, size_t size) const;
  Result<Datagram*> extend(const DatagramHeader& header, std::span<const u8> start, IoBuffer& from);
  Result<size_t> transmit(IoBuffer& from, const OutgoingMessage& message) override;
  Result<size_t> add_to_corked(IoBuffer& from, const OutgoingMessage& message);
  Result<> uncork();
  Result<> dispatch(Datagram* datagram);
  void refuse(Datagram& datagram);

  // A datagram that grows until a send without MSG_MORE, or until UDP_CORK is turned off.
  Guarded<Datagram*> corked_;
  std::atomic<u32> corked_cost_ = 0;  // zero if there is none
  bool has_cork_ = false;
};

// Addresses.

Result<> UdpSocket::autobind() {
  if (sock().bound()) return {};
  Ref<File> held = TRY(hold());  // or the port could be claimed after closed()
  return sock().bind_if_unbound() || sock().bound() ? Result<>() : Error(EAGAIN);
}

Result<> UdpSocket::connect(const SocketAddress& address) {
  Ref<File> held = TRY(hold());
  if (address.family() == AF_UNSPEC) return disconnect(), Result<>();
  if (address.family() < 0) return Error(EINVAL);
  TRY(autobind());
  return connect_to(TRY(parse(address)));
}

// Sending.

Result<> UdpSocket::check_size(Endpoint to, size_t size) const {
  if (size <= largest_payload(to.address)) return {};
  u32 mtu = to.address == kIpv6Loopback ? InterfaceInfo::kLoopbackMtu : mtu_to(to.address);
  sock_extended_err error = {.ee_errno = EMSGSIZE, .ee_origin = SO_EE_ORIGIN_LOCAL, .ee_info = mtu};
  sock().queue_error({{}, {to.address, sock().remote.port}, error}, false, {});
  return Error(EMSGSIZE);
}

// Makes a datagram of what is corked, if anything, and what the program gives. Only the first part
// can meet a pending error.
Result<Datagram*> UdpSocket::extend(const DatagramHeader& header, std::span<const u8> start,
                                    IoBuffer& from) {
  size_t size = start.size() + from.remaining();
  TRY(check_size(header.to, size));
  if (!start.data()) {
    if (int error = sock().take_error()) return Error(error);
    if (sock().send_shut) return Error(EPIPE);
  }
  Datagram* datagram = TRY(UdpSock::create_datagram(header, size));
  u8* rest = std::ranges::copy(start, datagram->payload().data()).out;
  if (from.get(rest, from.remaining())) return datagram;
  delete datagram;
  return Error(EFAULT);
}

Result<size_t> UdpSocket::transmit(IoBuffer& from, const OutgoingMessage& message) {
  TRY(autobind());
  if (from.remaining() > UINT16_MAX) return Error(EMSGSIZE);
  if (message.flags & MSG_OOB) return Error(EOPNOTSUPP);
  if (message.flags & (MSG_MORE | MSG_PROBE) || has_cork_ || corked_cost_.load(relaxed))
    return add_to_corked(from, message);
  TRY(dispatch(TRY(extend(TRY(address(message)), {}, from))));
  return from.done();
}

// The first part decides where the datagram goes. One that grows too long is thrown away.
[[gnu::noinline]] Result<size_t> UdpSocket::add_to_corked(IoBuffer& from,
                                                          const OutgoingMessage& message) {
  Result<DatagramHeader> wanted = address(message);
  if (auto corked = corked_.lock(); true) {
    Datagram* old = *corked;
    DatagramHeader header = old ? UdpSock::header_of(*old) : TRY(wanted);
    if (message.flags & MSG_PROBE) {
      from.skip(from.remaining());
    } else {
      Result<Datagram*> longer = extend(header, old ? old->payload() : std::span<u8>(), from);
      if (longer.error() == ENOMEM || longer.error() == EFAULT) return Error(longer.error());
      delete std::exchange(*corked, *longer);
      corked_cost_.store(longer ? (*longer)->cost() : 0, relaxed);
      TRY(longer);
    }
  }
  if (!(message.flags & MSG_MORE) && !has_cork_) TRY(uncork());
  return from.done();
}

// With no memory to pass it to the card, it is lost as any datagram may be.
Result<> UdpSocket::uncork() {
  Datagram* datagram;
  if (auto corked = corked_.lock(); true) {
    datagram = std::exchange(*corked, nullptr);
    corked_cost_.store(0, relaxed);
  }
  Result<> sent = datagram ? dispatch(datagram) : Result<>();
  return sent.error() == ENOBUFS ? Result<>() : sent;
}

// Takes the datagram over.
Result<> UdpSocket::dispatch(Datagram* datagram) {
  DatagramHeader header = UdpSock::header_of(*datagram);
  bool is_lite = sock().settings.is_lite, is_for_all = is_broadcast(header.to.address);
  AtExit discard([&] { delete datagram; });
  if (!uses_loopback(header.from.address, header.to.address)) {
    TRY(send_remotely(header, datagram->payload(), !options_.is_on(SO_NO_CHECK)));
    if (is_for_all) UdpSock::broadcast(*datagram);
    return {};
  }
  count_loopback_traffic(datagram->payload().size() + kIpv4Headers);
  if (is_for_all) {
    UdpSock::broadcast(*datagram, is_lite);
  } else if (Borrowed<UdpSock> target = UdpSock::find(header.to, header.from, is_lite)) {
    discard.dismiss();
    target->accept_datagram(datagram);
  } else {
    refuse(*datagram);
  }
  return {};
}

// As if ICMP had said that the port is unreachable, quoting what fits in the least MTU.
[[gnu::noinline]] void UdpSocket::refuse(Datagram& datagram) {
  constexpr size_t kIpv4Quote = 520, kIpv6Quote = 1184;
  constexpr u8 kNetworkControl = 0xc0;
  DatagramHeader sent = UdpSock::header_of(datagram);
  if (sock().local.address && sock().local.address != sent.from.address) return;
  bool is_ipv6 = sent.to.address.is_ipv6();
  sock_extended_err error = is_ipv6 ? sock_extended_err{ECONNREFUSED, SO_EE_ORIGIN_ICMP6,
                                                        ICMPV6_DEST_UNREACH, ICMPV6_PORT_UNREACH}
                                    : sock_extended_err{ECONNREFUSED, SO_EE_ORIGIN_ICMP,
                                                        ICMP_DEST_UNREACH, ICMP_PORT_UNREACH};
  DatagramHeader reply = {
      sent.to, sent.from, {.type_of_service = is_ipv6 ? u8{0} : kNetworkControl}};
  std::span<u8> payload = datagram.payload();
  size_t quoted = std::min(payload.size(), is_ipv6 ? kIpv6Quote : kIpv4Quote);
  sock().queue_error({reply, sent.to, error}, true, payload.first(quoted));
}

// Options.

Error unknown_option() {
  return UNIMPLEMENTED(ENOPROTOOPT, "getsockopt setsockopt", "UDP options other than UDP_CORK");
}

Result<> UdpSocket::get_option(int level, int name, const OptionOut& value) {
  if (!is_own_level(level)) return InetSocket::get_option(level, name, value);
  return name == UDP_CORK ? value.store(int{has_cork_}) : unknown_option();
}

Result<> UdpSocket::set_option(int level, int name, const OptionIn& value) {
  if (!is_own_level(level)) return InetSocket::set_option(level, name, value);
  int number = TRY(value.load<int>());
  if (name != UDP_CORK) return unknown_option();
  has_cork_ = number;
  if (!has_cork_) static_cast<void>(uncork());
  return {};
}

Result<Ref<Socket>> create_udp_socket(const Socket::Parameters& parameters) {
  return make_ref<UdpSocket>(parameters, TRY(make_ref<UdpSock>()));
}

const InetProtocol udp(SOCK_DGRAM, create_udp_socket);

}  // namespace
