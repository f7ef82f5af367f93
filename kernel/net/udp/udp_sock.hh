// The sock of a UDP socket.
#pragma once

#include "kernel/net/inet/packet_sock.hh"

class UdpSock final : public PacketSock, public SlabAllocated<UdpSock> {
 public:
  UdpSock() : PacketSock(SOCK_DGRAM) {}

  static Borrowed<UdpSock> find(const Endpoint& to, const Endpoint& from, bool lite = false) {
    return static_cast<UdpSock*>(InetSock::find(SOCK_DGRAM, to, from, lite).get());
  }
  // Gives a copy to every sock that would have it.
  static void broadcast(Datagram& datagram, bool lite = false) {
    DatagramHeader header = header_of(datagram);
    for_each_receiver(SOCK_DGRAM, header.to, header.from, lite, [&](InetSock& sock) {
      static_cast<UdpSock&>(sock).accept_copy(header, datagram.payload());
    });
  }
};

// Sends a datagram to another machine. The caller holds no lock. The network stack sets this when
// it starts `ethernet`.
inline Result<> (*send_remotely)(const DatagramHeader& header, std::span<const u8> payload,
                                 bool with_checksum);
