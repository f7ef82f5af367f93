// What the sockets of UDP and ICMP share: addressing a datagram, and receiving one.
#pragma once

#include "kernel/net/inet/inet_socket.hh"
#include "kernel/net/inet/packet_sock.hh"

class PacketSocket : public InetSocket {
 public:
  // As on Linux, this wakes waiters even when it fails.
  Result<> shut_down(bool receiving, bool sending) final {
    sock().shut(receiving, sending);
    return sock().state == Sock::State::kConnected ? Result<>() : Error(ENOTCONN);
  }

  Result<size_t> receive(IoBuffer& to, IncomingMessage& message) final {
    if (message.flags & MSG_ERRQUEUE) return sock().receive_error(to, message);
    Blocking blocking(*this, to, options_.receive_timeout);
    return sock().receive(to, message, blocking);
  }

  u32 poll(Poller* poller) final;
  u32 unread() const final { return sock().datagrams.next_size(); }

 protected:
  using InetSocket::InetSocket;
  PacketSock& sock() const { return static_cast<PacketSock&>(Socket::sock()); }

  Result<> connect_to(Endpoint peer);
  void disconnect();
  Result<DatagramHeader> address(const OutgoingMessage& message) const;

 private:
  Result<Route> permitted_route(Endpoint to, const SendOptions& wanted, int flags) const;
  void options_changed() final;
};
