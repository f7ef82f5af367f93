// The sockets of IP: TCP, UDP and ICMP.
//
// Between two sockets on this machine there are no packets: their socks are joined as those of Unix
// sockets are, and these classes supply the ways in which TCP and UDP behave differently.
#pragma once

#include "kernel/net/inet/inet_sock.hh"
#include "kernel/net/interface/interface.hh"
#include "kernel/net/socket/socket.hh"

class InetSocket : public Socket {
 public:
  Result<> bind(const SocketAddress& address) final;
  Result<> local_address(SocketAddress& address) final;
  Result<> peer_address(SocketAddress& address) override;
  Result<> check_level(int level) const override;
  Result<> get_option(int level, int name, const OptionOut& value) override;
  Result<> set_option(int level, int name, const OptionIn& value) override;
  InetSock& sock() const { return static_cast<InetSock&>(Socket::sock()); }

 protected:
  InetSocket(const Parameters& parameters, Ref<InetSock> inet)
      : Socket(parameters, std::move(inet)) {
    sock().settings.is_ipv6 = parameters.family == AF_INET6;
    sock().settings.is_lite = parameters.protocol == IPPROTO_UDPLITE;
  }

  Result<Endpoint> parse(const SocketAddress& address,
                         AddressUse use = AddressUse::kToConnect) const;

  // Where a program's address leads, and the address of this machine that it is reached from.
  struct Route {
    Endpoint to;
    IpAddress source;
  };
  // Of `flags` it heeds MSG_DONTROUTE.
  Result<Route> route(Endpoint to, const SendOptions& wanted = {}, int flags = 0) const;
  void options_changed() override;

 private:
  Result<Route> route_outwards(Endpoint to, IpAddress source, int interface, int flags) const;
  Result<int> ipv4_option(int name) const;
  Result<int> ipv6_option(int name) const;
  Result<> set_ipv4_option(int name, const OptionIn& value);
  Result<> set_ipv6_option(int name, const OptionIn& value);
  u8 permitted_service(u8 wanted) const;
};

// Each protocol says how to make its sockets, for both versions of IP.
class InetProtocol : Pinned {
 public:
  InetProtocol(int type, SocketFamily::Factory factory);
};
