#include "kernel/net/inet/packet_sock.hh"

namespace {

PacketSock::QueuedError error_in(const Datagram& datagram) {
  return load_unaligned<PacketSock::QueuedError>(datagram.sender().data());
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

void PacketSock::accept_copy(const DatagramHeader& header, std::span<const u8> payload) {
  if (Result<Datagram*> copy = create_filled(bytes_of(header), payload)) accept_datagram(*copy);
}

void PacketSock::add_control(const DatagramHeader& header, IncomingMessage& message) const {
  add_ipv6_control(header, settings.ipv6.receive_options, message);
  if (!header.to.address.is_ipv6())
    add_ipv4_control(header, settings.ipv4.receive_options, message);
}

Result<> PacketSock::describe(const Datagram& datagram, IncomingMessage& message) const {
  DatagramHeader header = header_of(datagram);
  if (message.from) TRY(prepare_address(header.from, message.from));
  message.add_timestamp(timestamp_option, datagram.arrival);
  if (adds_control) add_control(header, message);
  return {};
}

void PacketSock::queue_error(const QueuedError& queued, bool is_hard, std::span<const u8> payload) {
  bool is_connected = state == State::kConnected;
  if (is_connected && queued.destination != remote && is_hard) return;
  if (!settings.version_for(queued.destination.address).wants_errors) {
    if (is_connected && is_hard) report(queued.error.ee_errno);
    return;
  }
  Result<Datagram*> datagram =
      error_queue_.has_room() ? create_filled(bytes_of(queued), payload) : Error(ENOBUFS);
  if (datagram) {
    (*datagram)->arrival = wall_clock_now();
    error_queue_.push(*datagram);
  }
  queued.error.ee_origin == SO_EE_ORIGIN_LOCAL ? state_changed() : report(queued.error.ee_errno);
}

Result<size_t> PacketSock::copy_error_out(Datagram& datagram, IoBuffer& to,
                                          IncomingMessage& message) const {
  auto [header, destination, error] = error_in(datagram);
  size_t size = TRY(datagram.copy_out(to, message));
  if (message.from) TRY(prepare_address(destination, message.from));
  message.result_flags |= MSG_ERRQUEUE;
  message.add_timestamp(timestamp_option, datagram.arrival);

  bool has_offender = error.ee_origin != SO_EE_ORIGIN_LOCAL;
  if (has_offender) add_control(header, message);
  Endpoint offender = {header.from.address};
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

// The pending error follows the one that is first in the queue, if that came by ICMP.
Result<size_t> PacketSock::receive_error(IoBuffer& to, IncomingMessage& message) {
  auto error_by_icmp = [](const Datagram& datagram) -> int {
    sock_extended_err error = error_in(datagram).error;
    return error.ee_origin == SO_EE_ORIGIN_LOCAL ? 0 : error.ee_errno;
  };
  Result<size_t> size = Error(EAGAIN);
  int taken = 0, next = 0;
  error_queue_.take(false, [&](Datagram& datagram) {
    taken = error_by_icmp(datagram);
    size = copy_error_out(datagram, to, message);
    return static_cast<bool>(size);
  });
  if (!size) return size;
  error_queue_.take(true, [&](Datagram& datagram) { return next = error_by_icmp(datagram), true; });
  if (taken || next) error = next;
  return size;
}
