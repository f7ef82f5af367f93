// The sock of a Unix socket, which may have a name: a path, or an abstract name.
#pragma once

#include "fs/vfs/special_node.hh"
#include "kernel/net/socket/accept_queue.hh"
#include "kernel/net/socket/datagram_sock.hh"
#include "kernel/net/socket/receive_stream.hh"
#include "kernel/net/unix/cycle_collector.hh"

class UnixSock : public Sock {
 public:
  Borrowed<UnixSock> peer() const { return peer_as<UnixSock>(); }

  // EINVAL unless it could name a sock.
  static Result<> check_address(const SocketAddress& address);
  static Result<Borrowed<UnixSock>> find(const SocketAddress& address, int type);
  // Fails as bind() would, if that shows without writing anything.
  Result<> check_bind(const SocketAddress& address) const;
  Result<> bind(const SocketAddress& address);
  // Picks an abstract name, unless the sock has a name.
  Result<> bind_automatically();
  // Empty if it has none.
  std::span<const u8> name() const {
    return named_.load(acquire) ? name_.bytes() : std::span<u8>();  // pairs with bind()
  }

  // Connections, for streams and sequenced packets. This waits while the backlog is full.
  Result<> connect(UnixSock& listener, const ucred& identity, Blocking& blocking);
  bool refuse_some_connections() final { return accept_queue.refuse_some(); }
  void add_waiting_connections(SockSnapshot& snapshot) final { accept_queue.add_to(snapshot); }
  // The listener until the sock is accepted, and otherwise the sock itself.
  UnixSock& holder() {
    UnixSock* listener = holder_.load(acquire);  // pairs with leave_listener()
    return listener ? *listener : *this;
  }
  void leave_listener() { holder_.store(nullptr, release); }

  ucred peer_identity = kNoIdentity;  // of a listener, its own

  ListLink<UnixSock> accept_link;
  AcceptQueue<UnixSock> accept_queue{*this};
  CycleTrace trace;

 protected:
  explicit UnixSock(int type) : Sock(type) {}

 private:
  std::span<const u8> name_as_sender() const override { return name(); }
  void unbind() override;
  void peer_closed(Close manner) override;
  // The sock for this listener's end of a new connection.
  Result<Ref<UnixSock>> spawn();
  Result<> await_backlog(Blocking& blocking);
  static UnixSock* find_abstract(std::span<const u8> name, int type);
  Result<> claim_abstract_name();

  std::atomic<UnixSock*> holder_ = nullptr;
  std::atomic<bool> naming_ = false;  // someone has set the name, or is setting it
  std::atomic<bool> named_ = false;
  bool abstract_ = false;
  PathRef node_;
  std::atomic<UnixSock*> next_abstract_ = nullptr;
  SocketAddress name_;
};

// SOCK_STREAM.
class UnixStreamSock final : public StreamSock<UnixSock>, public SlabAllocated<UnixStreamSock> {
 public:
  static Result<Ref<UnixStreamSock>> create() { return create_as<UnixStreamSock>(); }
  Borrowed<UnixStreamSock> peer() const { return peer_as<UnixStreamSock>(); }
  static void count_sent(size_t) {}  // no interface carries them
};

// SOCK_DGRAM and SOCK_SEQPACKET.
class UnixDatagramSock final : public DatagramSock<UnixSock>,
                               public SlabAllocated<UnixDatagramSock> {
 public:
  explicit UnixDatagramSock(int type) : DatagramSock(type) {}
  Borrowed<UnixDatagramSock> peer() const { return peer_as<UnixDatagramSock>(); }
  static Result<Borrowed<UnixDatagramSock>> find(const SocketAddress& address) {
    return Borrowed(static_cast<UnixDatagramSock*>(TRY(UnixSock::find(address, SOCK_DGRAM)).get()));
  }
};
