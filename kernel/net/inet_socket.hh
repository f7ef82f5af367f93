// TCP and UDP sockets.
//
// Between two sockets on this machine there are no packets: their ports are joined as those of Unix
// sockets are, and these classes supply the ways in which TCP and UDP behave differently.
#pragma once

#include "kernel/net/uplink.hh"

class InetSocket : public Socket {
 public:
  Result<> bind(const SocketAddress& address) final;
  Result<> local_address(SocketAddress& address) final;
  Result<> peer_address(SocketAddress& address) final;
  Result<> get_option(int level, int name, OptionValue& value) override;
  Result<> set_option(int level, int name, const OptionValue& value) override;
  InetPort& port() const final { return *port_; }

 protected:
  InetSocket(const Recipe& recipe, Ref<InetPort> port) : Socket(recipe), port_(std::move(port)) {
    port_->settings.is_ipv6 = recipe.family == AF_INET6;
    port_->settings.is_lite = recipe.protocol == IPPROTO_UDPLITE;
  }

  Result<Endpoint> parse(const SocketAddress& address, Purpose purpose = Purpose::kToReach) const;

  // Where a program's address leads, and the address of this machine that it is reached from.
  struct Route {
    Endpoint to;
    u32 source = INADDR_ANY;
    bool local = true;
  };
  Result<Route> route(Endpoint to) const;
  void options_changed() override;

  const Ref<InetPort> port_;
};

Result<Ref<Socket>> create_tcp_socket(const Socket::Recipe& recipe);
Result<Ref<Socket>> create_udp_socket(const Socket::Recipe& recipe);
