// The sock of a raw socket for ICMP or ICMPv6, which is what `ping` uses. Each gets a copy of every
// message that reaches this machine, so they are kept in one list that only ICMP touches.
#pragma once

#include "kernel/net/inet/packet_sock.hh"

class IcmpSock final : public PacketSock, public SlabAllocated<IcmpSock> {
 public:
  IcmpSock() : PacketSock(SOCK_RAW) {}
  void start_receiving();
  // It has no port, and may be bound again.
  Result<> bind(Endpoint wanted) override;

  // For IPv4, `packet` starts with the IP header, and `type` is that of the message after it.
  static void deliver_to_all(const DatagramHeader& header, u8 type, std::span<const u8> packet);
  // An error that is about a message which one of them has sent.
  static void report_to_all(const QueuedError& error, bool is_hard, std::span<const u8> quoted);

  std::array<u32, 8> unwanted_types{};  // a bit for each
  ListLink<IcmpSock> link;

 private:
  static void for_each_hearing(IpAddress own, IpAddress other, auto visit);
  void unbind() override;
};

// Zero if the message's checksum is right.
u16 icmp_checksum(const DatagramHeader& header, std::span<const u8> message);

// Sends a whole ICMP message to another machine, as send_remotely() does for UDP.
inline Result<> (*send_icmp_remotely)(const DatagramHeader& header, std::span<const u8> message);
