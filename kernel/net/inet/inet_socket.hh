// TCP and UDP sockets.
//
// Between two sockets on this machine there are no packets: their ports are joined as those of Unix
// sockets are, and these classes supply the ways in which TCP and UDP behave differently.
#pragma once

#include "kernel/net/inet/uplink.hh"

class InetSocket : public Socket {
 public:
  Result<> bind(const SocketAddress& address) final;
  Result<> local_address(SocketAddress& address) final;
  Result<> peer_address(SocketAddress& address) final;
  Result<> check_level(int level) const override;
  Result<> get_option(int level, int name, const OptionOut& value) override;
  Result<> set_option(int level, int name, const OptionIn& value) override;
  InetPort& port() const final { return *port_; }

 protected:
  InetSocket(const Recipe& recipe, Ref<InetPort> port)
      : Socket(recipe, *port), port_(std::move(port)) {
    port_->settings.is_ipv6 = recipe.family == AF_INET6;
    port_->settings.is_lite = recipe.protocol == IPPROTO_UDPLITE;
  }

  Result<Endpoint> parse(const SocketAddress& address, Purpose purpose = Purpose::kToConnect) const;

  // Where a program's address leads, and the address of this machine that it is reached from.
  struct Route {
    Endpoint to;
    u32 source = INADDR_ANY;
  };
  // Of `flags` it heeds MSG_DONTROUTE.
  Result<Route> route(Endpoint to, const Instructions& wanted = {}, int flags = 0) const;
  void options_changed() override;
  void count_traffic(size_t bytes) const {
    if (port_->has_local_peer) count_loopback_traffic(bytes);
  }

  const Ref<InetPort> port_;

 private:
  Result<Route> route_outwards(Endpoint to, u32 source, int interface, int flags) const;
  Result<int> ipv4_option(int name) const;
  Result<int> ipv6_option(int name) const;
  Result<> set_ipv4_option(int name, const OptionIn& value);
  Result<> set_ipv6_option(int name, const OptionIn& value);
  u8 permitted_service(u8 wanted) const;
};

Result<Ref<Socket>> create_tcp_socket(const Socket::Recipe& recipe);
Result<Ref<Socket>> create_udp_socket(const Socket::Recipe& recipe);
