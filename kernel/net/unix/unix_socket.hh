// Unix sockets: what the three types share, and the two ways of moving data.
#pragma once

#include "kernel/net/socket/stream_socket.hh"
#include "kernel/net/unix/unix_port.hh"

class UnixSocket : public Socket {
 public:
  Result<> bind(const SocketAddress& address) final { return port_->bind(address); }
  Result<> connect(const SocketAddress& address) override;
  Result<> pair_with(Socket& other) final;
  Result<> listen(unsigned backlog) final;
  Result<Ref<Socket>> accept(int flags, AddressOut& peer) final;
  Result<> shut_down(bool receiving, bool sending) final;
  Result<> local_address(SocketAddress& address) final;
  Result<> peer_address(SocketAddress& address) final;
  u32 unsent() const final;
  u32 poll(Poller* poller) final;

  UnixPort& port() const final { return *port_; }

 protected:
  UnixSocket(const Recipe& recipe, Ref<UnixPort> port)
      : Socket(recipe, *port), port_(std::move(port)) {}

  // If it is false, the port's `writable` queue is woken when that changes.
  virtual bool peer_has_room(UnixPort& peer) = 0;
  // Readies a parcel for its destination. There is one if either end wants to know the sender.
  Result<> address(OwnedParcel& parcel, UnixPort& destination) const {
    if (!parcel.get() && (port_->wants_credentials || destination.wants_credentials))
      TRY(parcel.sign());
    return parcel.get() ? parcel.get()->address_to(destination) : Result<>();
  }
  static void count_traffic(size_t) {}
  // The peer, if only this socket can send to it.
  UnixPort* partner() const {
    UnixPort* peer = port_->unix_peer();
    return peer && peer->unix_peer() == port_.get() ? peer : nullptr;
  }

  ucred peer_identity() const final { return port_->peer_identity; }
  void options_changed() final;
  void closed() final {
    Parcel::Sweep sweep;
    port_->close(Port::Close::kOrderly);
  }

  const Ref<UnixPort> port_;
};

// SOCK_STREAM.
class UnixStreamSocket final : public StreamSocket<UnixSocket>,
                               public SlabAllocated<UnixStreamSocket> {
 public:
  UnixStreamSocket(const Recipe& recipe, Ref<UnixPort> port)
      : StreamSocket(recipe, std::move(port)) {}

 private:
  Result<size_t> receive_slowly(IoBuffer& to, Incoming& message) override;
  Result<size_t> transmit(IoBuffer& from, const Outgoing& message) override;
  bool peer_has_room(UnixPort& peer) override { return peer.has_ample_room(); }
};

// SOCK_DGRAM and SOCK_SEQPACKET.
class UnixMessageSocket final : public UnixSocket,
                                WaitQueue::Listener,
                                public SlabAllocated<UnixMessageSocket> {
 public:
  UnixMessageSocket(const Recipe& recipe, Ref<UnixPort> port)
      : UnixSocket(recipe, std::move(port)) {}
  Result<> connect(const SocketAddress& address) override;
  Result<size_t> receive(IoBuffer& to, Incoming& message) override;

 private:
  ~UnixMessageSocket() override { relay_from(nullptr); }

  Result<size_t> transmit(IoBuffer& from, const Outgoing& message) override;
  Result<> await_room(UnixPort& target, Ref<UnixPort>& held, Blocking& blocking);
  void change_peer(Ref<UnixPort> peer);
  Result<> check_welcome(UnixPort& target);
  bool peer_has_room(UnixPort& peer) override;

  // The peer may change while someone polls. So pollers listen on this socket's own port, and the
  // socket passes on to them what it hears from a peer that it has found full.
  void relay_from(UnixPort* peer);
  bool notify(u32 events) override;
  SpinLock relay_lock_;
  Ref<UnixPort> relayed_;
};
