// The port of a UDP socket. Each of its datagrams has an Envelope in place of the sender's address.
#pragma once

#include "kernel/net/inet/inet_port.hh"

class UdpPort final : public InetPort, public SlabAllocated<UdpPort> {
 public:
  explicit UdpPort(int type) : InetPort(type) {}

  static Borrowed<UdpPort> find(Endpoint to, Endpoint from, bool lite = false) {
    return static_cast<UdpPort*>(InetPort::find(SOCK_DGRAM, to, from, lite).get());
  }
  static Result<Datagram*> create_datagram(const Envelope& envelope, size_t size) {
    return Datagram::create(bytes_of(envelope), size);
  }
  static Envelope envelope_of(const Datagram& datagram) {
    return load_unaligned<Envelope>(datagram.sender().data());
  }

  // Takes the datagram over, and drops it if there is no room.
  void accept_datagram(Datagram* datagram) {
    if (mailbox.has_room()) return deliver(datagram);
    dropped.fetch_add(1, relaxed);
    delete datagram;
  }
  // Gives a copy to every port that would have it.
  static void broadcast(Datagram& datagram, bool lite = false);

  // What ICMP, or this machine, says about a datagram that the port sent.
  struct Complaint {
    Envelope envelope;  // from the machine that complains, to this one
    Endpoint destination;
    sock_extended_err error;
  };
  // A port hears of it if it has IP_RECVERR, or if it is connected and the error is hard.
  void complain(const Complaint& complaint, bool is_hard, std::span<const u8> payload);
  // MSG_ERRQUEUE.
  Result<size_t> receive_complaint(IoBuffer& to, Incoming& message);
  bool has_complaints() const { return !complaints_.empty(); }
  void discard_complaints() { complaints_.discard_all(); }

  std::atomic<u32> dropped = 0;

 private:
  Result<> describe(const Datagram& datagram, Incoming& message) const override;
  void add_control(const Envelope& envelope, Incoming& message) const;
  Result<size_t> report_complaint(Datagram& datagram, IoBuffer& to, Incoming& message) const;

  Mailbox complaints_;  // each has a Complaint in place of the sender's address
};
