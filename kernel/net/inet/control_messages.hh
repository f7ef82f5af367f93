// The header of a UDP datagram, as far as a sender may choose it and a receiver may ask for it.
#pragma once

#include "kernel/net/address/endpoint.hh"
#include "kernel/net/socket/message.hh"

// IPv6 calls these the hop limit and the traffic class.
struct IpFields {
  u8 time_to_live = 64, type_of_service = 0;
};

struct DatagramHeader {
  Endpoint from, to;
  IpFields ip;
};

// What the control messages of one send ask for.
struct SendOptions {
  IpAddress source;
  int interface = 0;
  IpFields ip;

  // `is_ipv6` is of the packet, and not of the socket.
  Result<> amend(const OutgoingMessage& message, bool is_ipv6);
};

// For a control message of level SOL_SOCKET, on a TCP or UDP socket.
Result<> check_socket_control(int type);

// The control messages that a receiver has asked for.
struct ReceiveOptions {
  bool packet_info = false, time_to_live = false, type_of_service = false;
  bool old_hop_limit = false;  // in the form of RFC 2292

  bool any() const { return packet_info || time_to_live || type_of_service || old_hop_limit; }
};
void add_ipv4_control(const DatagramHeader& header, ReceiveOptions receive_options,
                      IncomingMessage& message);
void add_ipv6_control(const DatagramHeader& header, ReceiveOptions receive_options,
                      IncomingMessage& message);
