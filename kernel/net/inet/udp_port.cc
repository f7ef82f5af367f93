#include "kernel/net/inet/udp_port.hh"

namespace {

UdpPort::Complaint complaint_in(const Datagram& datagram) {
  return load_unaligned<UdpPort::Complaint>(datagram.sender().data());
}

Result<Datagram*> create_filled(std::span<const u8> sender, std::span<const u8> payload) {
  Datagram* datagram = TRY(Datagram::create(sender, payload.size()));
  std::ranges::copy(payload, datagram->payload().begin());
  return datagram;
}

template <class Address>
struct ExtendedError {
  sock_extended_err error;
  Address offender;
};

}  // namespace

void UdpPort::broadcast(Datagram& datagram, bool lite) {
  Envelope envelope = envelope_of(datagram);
  for_each_receiver(SOCK_DGRAM, envelope.to, envelope.from, lite, [&](InetPort& port) {
    if (Result<Datagram*> copy = create_filled(datagram.sender(), datagram.payload()))
      static_cast<UdpPort&>(port).accept_datagram(*copy);
  });
}

void UdpPort::add_control(const Envelope& envelope, Incoming& message) const {
  add_ipv6_control(envelope, settings.ipv6.interests, message);
  if (envelope.to.address != kIpv6Loopback)
    add_ipv4_control(envelope, settings.ipv4.interests, message);
}

Result<> UdpPort::describe(const Datagram& datagram, Incoming& message) const {
  Envelope envelope = envelope_of(datagram);
  if (message.from) TRY(prepare_address(envelope.from, message.from));
  if (timestamp_option) add_timestamp(datagram, message);
  if (adds_control) add_control(envelope, message);
  return {};
}

void UdpPort::complain(const Complaint& complaint, bool is_hard, std::span<const u8> payload) {
  bool is_connected = state == State::kConnected;
  if (is_connected && complaint.destination != remote && is_hard) return;
  if (!settings.version_for(complaint.destination.address).wants_errors) {
    if (is_connected && is_hard) report(complaint.error.ee_errno);
    return;
  }
  Result<Datagram*> datagram =
      complaints_.has_room() ? create_filled(bytes_of(complaint), payload) : Error(ENOBUFS);
  if (datagram) {
    (*datagram)->arrival = wall_clock_now();
    complaints_.post(*datagram);
  }
  complaint.error.ee_origin == SO_EE_ORIGIN_LOCAL ? was_shut() : report(complaint.error.ee_errno);
}

Result<size_t> UdpPort::report_complaint(Datagram& datagram, IoBuffer& to,
                                         Incoming& message) const {
  auto [envelope, destination, error] = complaint_in(datagram);
  size_t size = TRY(datagram.copy_out(to, message));
  if (message.from) TRY(prepare_address(destination, message.from));
  message.result_flags |= MSG_ERRQUEUE;
  add_timestamp(datagram, message);

  bool has_offender = error.ee_origin != SO_EE_ORIGIN_LOCAL;
  if (has_offender) add_control(envelope, message);
  Endpoint offender = {envelope.from.address};
  if (settings.is_ipv6) {
    ExtendedError<sockaddr_in6> whole = {error,
                                         has_offender ? ipv6::raw(offender) : sockaddr_in6()};
    message.add_control(IPPROTO_IPV6, IPV6_RECVERR, bytes_of(whole));
  } else {
    ExtendedError<sockaddr_in> whole = {error, has_offender ? offender.raw() : sockaddr_in()};
    message.add_control(IPPROTO_IP, IP_RECVERR, bytes_of(whole));
  }
  return size;
}

// The pending error follows the complaint that is first in the queue, if that came by ICMP.
Result<size_t> UdpPort::receive_complaint(IoBuffer& to, Incoming& message) {
  auto error_by_icmp = [](const Datagram& datagram) -> int {
    sock_extended_err error = complaint_in(datagram).error;
    return error.ee_origin == SO_EE_ORIGIN_LOCAL ? 0 : error.ee_errno;
  };
  Result<size_t> size = Error(EAGAIN);
  int taken = 0, next = 0;
  complaints_.take(false, [&](Datagram& datagram) {
    taken = error_by_icmp(datagram);
    size = report_complaint(datagram, to, message);
    return static_cast<bool>(size);
  });
  if (!size) return size;
  complaints_.take(true, [&](Datagram& datagram) { return next = error_by_icmp(datagram), true; });
  if (taken || next) error = next;
  return size;
}
