// What the socks of TCP and UDP share: their endpoints, and the table of those that have a port.
//
// The table is a hash table by port. Lookups take no lock, and each core picks ephemeral ports that
// fall in buckets of its own. Connections to different peers can have the same ephemeral port.
#pragma once

#include "kernel/net/address/ipv6.hh"
#include "kernel/net/inet/control_messages.hh"
#include "kernel/net/interface/abi.hh"
#include "kernel/net/socket/snapshot.hh"

class InetSock : public Sock {
 public:
  static constexpr unsigned kBuckets = 2 * kMaxCores, kChainsInBucket = 4;
  static constexpr unsigned kChains = kBuckets * kChainsInBucket;
  static constexpr u32 kFirstEphemeral = 32768, kEphemeralCount = 28160;

  // What the socket's options say, for whoever sees only the sock.
  struct Settings {
    struct Version {
      IpFields ip;
      ReceiveOptions receive_options;
      bool wants_errors = false;
    };
    const Version& version_for(IpAddress address) const { return address.is_ipv6() ? ipv6 : ipv4; }

    Version ipv4, ipv6;
    bool is_ipv6 = false, is_ipv6_only = false;
    bool is_lite = false;  // UDP-Lite, which has port numbers of its own
    bool reuses_address = false, reuses_port = false;
  };

  // Visits each sock of TCP or UDP. It may sleep, and so may `visit`.
  static void for_each(auto visit) {
    SockSnapshot snapshot;
    add_all_to(snapshot);
    snapshot.for_each<InetSock>(visit);
  }

  // As the sock's own family writes it.
  void write_address(Endpoint endpoint, SocketAddress& address) const {
    if (settings.is_ipv6) return address.assign(bytes_of(ipv6::raw(endpoint)));
    address.assign(bytes_of(endpoint.raw()));
  }
  Result<> prepare_address(Endpoint endpoint, AddressOut& out) const {
    if (settings.is_ipv6) return out.prepare(bytes_of(ipv6::raw(endpoint)));
    return out.prepare(bytes_of(endpoint.raw()));
  }
  // Whether the address is of a version of IP that the sock speaks.
  bool speaks(IpAddress address) const {
    return address.is_ipv6() ? settings.is_ipv6 : !settings.is_ipv6_only;
  }

  bool bound() const { return bound_.load(acquire); }  // pairs with claim()
  virtual bool has_port() const { return bound(); }
  IpAddress bound_address() const { return bound_address_; }
  // Fails as bind() would, if that shows without writing anything.
  Result<> check_bind(Endpoint wanted) const;
  // Port zero asks for any free one. EINVAL if the sock has one already. It may sleep.
  virtual Result<> bind(Endpoint wanted);
  Result<> bind_if_unbound() { return bound() ? Result<>() : bind({bound_address_}); }
  // The same, for a sock that will have the port only while it is connected to `peer`.
  Result<> bind_to_reach(Endpoint peer);
  // Whether no sock in the table stands in the way of a connection from here.
  bool is_free(Endpoint wanted) const { return !is_taken(wanted, false); }
  // For a sock that is no longer connected. False if the program chose its port, which it keeps.
  bool give_up_ephemeral();

  Endpoint local, remote;
  Settings settings;

 protected:
  explicit InetSock(int type) : Sock(type) {}

  // The listener, or the UDP sock, that should have what `from` sends to `to`.
  static Borrowed<InetSock> find(int type, const Endpoint& to, const Endpoint& from,
                                 bool lite = false);
  // Visits each listener, or each UDP sock, that would have what `from` sends to `to`.
  static void for_each_receiver(int type, const Endpoint& to, const Endpoint& from, bool lite,
                                auto visit) {
    for_each_on_port(to.port, [&](InetSock& sock) {
      if (sock.type != type || sock.settings.is_lite != lite) return;
      if (!sock.covers(sock.bound_address_, to.address)) return;
      State state = sock.state;
      if (type == SOCK_STREAM ? state == State::kListening
                              : state != State::kConnected || sock.hears(from))
        visit(sock);
    });
  }

  // EADDRINUSE if a sock that shares the port listens already.
  Result<> listen_alone();
  bool clashes_with(const InetSock& other, IpAddress address, bool may_share) const;
  // Whether it is in use by a sock that is not in the table.
  virtual bool is_taken_by_connection(Endpoint /*wanted*/) const { return false; }
  // For a listener with SO_REUSEPORT.
  virtual bool prefers_this_core() const { return false; }
  void unbind() override;

  IpAddress bound_address_;  // connecting narrows `local`, but not this

 private:
  static void add_all_to(SockSnapshot& snapshot);
  // The first in the chain for a port.
  static InetSock* first_bound(u16 port);
  // A sock that is bound anew under a reader leads it into another chain, and it starts again.
  static void for_each_on_port(u16 port, auto visit) {
    for (InetSock* sock = first_bound(port); sock;) {
      if (sock->hashed_port_.load(relaxed) == port) visit(*sock);
      InetSock* next = sock->next_bound_.load(acquire);  // pairs with claim()
      bool has_moved = sock->hashed_port_.load(relaxed) % kChains != port % kChains;
      sock = has_moved ? first_bound(port) : next;
    }
  }

  // Whether the sock would have what is sent to `address`, if it were bound to `bound`.
  bool covers(IpAddress bound, IpAddress address) const {
    return bound ? bound == address : speaks(address);
  }
  bool hears(const Endpoint& from) const {
    return remote.address == from.address && (remote.port == from.port || !remote.port);
  }

  bool has_other_peer_than(const InetSock& other) const;
  bool is_taken(Endpoint wanted, bool may_share) const;

  Result<> bind_for(Endpoint wanted, Endpoint only_peer);
  bool claim(Endpoint wanted, bool may_share);
  bool claim_ephemeral(IpAddress address);

  std::atomic<bool> bound_ = false, binding_ = false;
  bool is_ephemeral_ = false;
  Endpoint only_peer_;  // its port is zero unless the sock was bound by connecting

  std::atomic<u16> hashed_port_ = 0;  // in the table

  std::atomic<InetSock*> next_bound_ = nullptr;
};
