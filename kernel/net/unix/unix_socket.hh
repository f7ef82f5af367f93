// Unix sockets: what the three types share, and the two ways of moving data.
#pragma once

#include "kernel/net/socket/stream_socket.hh"
#include "kernel/net/unix/unix_sock.hh"

class UnixSocket : public Socket {
 public:
  Result<> bind(const SocketAddress& address) final { return sock_->bind(address); }
  Result<> connect(const SocketAddress& address) override;
  Result<> pair_with(Socket& other) final;
  Result<> listen(unsigned backlog) final;
  Result<Ref<Socket>> accept(int flags, AddressOut& peer) final;
  Result<> shut_down(bool receiving, bool sending) final;
  Result<> local_address(SocketAddress& address) final;
  Result<> peer_address(SocketAddress& address) final;
  u32 unsent() const final;
  u32 poll(Poller* poller) final;

  UnixSock& sock() const final { return *sock_; }

 protected:
  UnixSocket(const Parameters& parameters, Ref<UnixSock> sock)
      : Socket(parameters, *sock), sock_(std::move(sock)) {}

  // If it is false, the port's `writable` queue is woken when that changes.
  virtual bool peer_has_room(UnixSock& peer) = 0;
  // Readies a parcel for its destination. There is one if either end wants to know the sender.
  Result<> address(OwnedParcel& parcel, UnixSock& destination) const {
    if (!parcel.get() && (sock_->wants_credentials || destination.wants_credentials))
      TRY(parcel.sign());
    return parcel.get() ? parcel.get()->address_to(destination) : Result<>();
  }
  static void count_traffic(size_t) {}
  // The peer, if only this socket can send to it.
  UnixSock* partner() const {
    UnixSock* peer = sock_->unix_peer();
    return peer && peer->unix_peer() == sock_.get() ? peer : nullptr;
  }

  ucred peer_identity() const final { return sock_->peer_identity; }
  void options_changed() final;
  void closed() final {
    Parcel::Sweep sweep;
    sock_->close(Sock::Close::kOrderly);
  }

  const Ref<UnixSock> sock_;
};

// SOCK_STREAM.
class UnixStreamSocket final : public StreamSocket<UnixSocket>,
                               public SlabAllocated<UnixStreamSocket> {
 public:
  UnixStreamSocket(const Parameters& parameters, Ref<UnixSock> sock)
      : StreamSocket(parameters, std::move(sock)) {}

 private:
  Result<size_t> receive_slowly(IoBuffer& to, IncomingMessage& message) override;
  Result<size_t> transmit(IoBuffer& from, const OutgoingMessage& message) override;
  bool peer_has_room(UnixSock& peer) override { return peer.has_ample_room(); }
};

// SOCK_DGRAM and SOCK_SEQPACKET.
class UnixDatagramSocket final : public UnixSocket,
                                 WaitQueue::Listener,
                                 public SlabAllocated<UnixDatagramSocket> {
 public:
  UnixDatagramSocket(const Parameters& parameters, Ref<UnixSock> sock)
      : UnixSocket(parameters, std::move(sock)) {}
  Result<> connect(const SocketAddress& address) override;
  Result<size_t> receive(IoBuffer& to, IncomingMessage& message) override;

 private:
  ~UnixDatagramSocket() override { relay_from(nullptr); }

  Result<size_t> transmit(IoBuffer& from, const OutgoingMessage& message) override;
  Result<> await_room(UnixSock& target, Ref<UnixSock>& held, Blocking& blocking);
  void change_peer(Ref<UnixSock> peer);
  Result<> check_may_send(UnixSock& target);
  bool peer_has_room(UnixSock& peer) override;

  // The peer may change while someone polls. So pollers listen on this socket's own port, and the
  // socket passes on to them what it hears from a peer that it has found full.
  void relay_from(UnixSock* peer);
  bool notify(u32 events) override;
  SpinLock relay_lock_;
  Ref<UnixSock> relayed_;
};
