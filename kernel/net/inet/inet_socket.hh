// TCP and UDP sockets.
//
// Between two sockets on this machine there are no packets: their ports are joined as those of Unix
// sockets are, and these classes supply the ways in which TCP and UDP behave differently.
#pragma once

#include "kernel/net/interface/interface.hh"

class InetSocket : public Socket {
 public:
  Result<> bind(const SocketAddress& address) final;
  Result<> local_address(SocketAddress& address) final;
  Result<> peer_address(SocketAddress& address) final;
  Result<> check_level(int level) const override;
  Result<> get_option(int level, int name, const OptionOut& value) override;
  Result<> set_option(int level, int name, const OptionIn& value) override;
  InetSock& sock() const final { return *sock_; }

 protected:
  InetSocket(const Parameters& parameters, Ref<InetSock> sock)
      : Socket(parameters, *sock), sock_(std::move(sock)) {
    sock_->settings.is_ipv6 = parameters.family == AF_INET6;
    sock_->settings.is_lite = parameters.protocol == IPPROTO_UDPLITE;
  }

  Result<Endpoint> parse(const SocketAddress& address,
                         AddressUse use = AddressUse::kToConnect) const;

  // Where a program's address leads, and the address of this machine that it is reached from.
  struct Route {
    Endpoint to;
    u32 source = INADDR_ANY;
  };
  // Of `flags` it heeds MSG_DONTROUTE.
  Result<Route> route(Endpoint to, const SendOptions& wanted = {}, int flags = 0) const;
  void options_changed() override;
  void count_traffic(size_t bytes) const {
    if (sock_->has_local_peer) count_loopback_traffic(bytes);
  }

  const Ref<InetSock> sock_;

 private:
  Result<Route> route_outwards(Endpoint to, u32 source, int interface, int flags) const;
  Result<int> ipv4_option(int name) const;
  Result<int> ipv6_option(int name) const;
  Result<> set_ipv4_option(int name, const OptionIn& value);
  Result<> set_ipv6_option(int name, const OptionIn& value);
  u8 permitted_service(u8 wanted) const;
};

Result<Ref<Socket>> create_tcp_socket(const Socket::Parameters& parameters);
Result<Ref<Socket>> create_udp_socket(const Socket::Parameters& parameters);
