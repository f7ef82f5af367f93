// Unix sockets: what the three types share. stream.cc and datagram.cc have the rest.
#pragma once

#include "kernel/net/socket/socket.hh"
#include "kernel/net/unix/unix_sock.hh"

class UnixSocket : public Socket {
 public:
  // Null for any other file.
  static UnixSocket* of(File& file) {
    Socket* socket = file.as<Socket>();
    return socket && socket->family() == AF_UNIX ? static_cast<UnixSocket*>(socket) : nullptr;
  }
  UnixSock& sock() const { return static_cast<UnixSock&>(Socket::sock()); }

  Result<> bind(const SocketAddress& address) final;
  Result<> connect(const SocketAddress& address) override;
  Result<> pair_with(Socket& other) final;
  Result<> listen(unsigned backlog) final;
  Result<Ref<Socket>> accept(int flags, AddressOut& peer) final;
  Result<> shut_down(bool receiving, bool sending) final;
  Result<> local_address(SocketAddress& address) final;
  Result<> peer_address(SocketAddress& address) final;
  u32 poll(Poller* poller) final;

 protected:
  UnixSocket(const Parameters& parameters, Ref<UnixSock> sock)
      : Socket(parameters, std::move(sock)) {}

  // What connect() reaches at an address: a datagram sock, or else a listener.
  Result<Ref<UnixSock>> find_target(const SocketAddress& address);

  // For poll. If the peer has no room, the sock's `writable` queue is woken when that changes.
  virtual u32 input_events() const = 0;
  virtual bool peer_has_room() = 0;
  // A socket like this one, for a sock that it has accepted.
  virtual Result<Ref<UnixSocket>> create_for(UnixSock& accepted, int flags) const = 0;

  ucred peer_identity() const final { return sock().peer_identity; }
  void options_changed() override {
    sock().wants_credentials = sock().needs_slow_path = options_.is_on(SO_PASSCRED);
  }
  void closed() final {
    ScmRights::CloseScope scope;
    Socket::closed();
  }
};

// Visits the sock of each Unix socket. It may sleep, and so may `visit`.
void for_each_unix_sock(auto visit) {
  SockSnapshot snapshot;
  add_socks_in_flight(snapshot);
  snapshot.add_open([](int family) { return family == AF_UNIX; });
  snapshot.for_each<UnixSock>(visit);
}

Result<Ref<Socket>> create_unix_stream_socket(const Socket::Parameters& parameters);
Result<Ref<Socket>> create_unix_datagram_socket(const Socket::Parameters& parameters);
