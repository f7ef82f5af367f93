// The port of a Unix socket, which may have a name: a path, or an abstract name.
#pragma once

#include "fs/vfs/special_node.hh"
#include "kernel/net/socket/sock.hh"

class UnixSock final : public Sock, public SlabAllocated<UnixSock> {
 public:
  explicit UnixSock(int type) : Sock(type) {}
  UnixSock* unix_peer() const { return static_cast<UnixSock*>(peer().get()); }

  // EINVAL unless it could name a port.
  static Result<> check_address(const SocketAddress& address);
  static Result<Borrowed<UnixSock>> find(const SocketAddress& address, int type);
  Result<> bind(const SocketAddress& address);
  // Picks an abstract name, unless the port has a name.
  Result<> bind_automatically();
  // Empty if it has none.
  std::span<const u8> name() const {
    return named_.load(acquire) ? name_.bytes() : std::span<u8>();
  }

  // The port for the listener's end of a new connection.
  Result<Ref<UnixSock>> spawn();
  // The listener until the port is accepted, and otherwise the port itself.
  UnixSock& holder() {
    UnixSock* listener = holder_.load(acquire);
    return listener ? *listener : *this;
  }
  void leave_listener() { holder_.store(nullptr, release); }

  ucred peer_identity = Socket::kNoIdentity;  // of a listener, its own

  // The cycle collector's own.
  struct {
    i64 references = 0;
    Parcel* parcels = nullptr;
    UnixSock* next = nullptr;
  } trace;

 private:
  std::span<const u8> name_as_sender() const override { return name(); }
  void unbind() override;
  void peer_closed(Close manner) override;
  static UnixSock* find_abstract(std::span<const u8> name, int type);
  Result<> claim_abstract_name();

  std::atomic<UnixSock*> holder_ = nullptr;
  std::atomic<bool> naming_ = false;  // someone has set the name, or is setting it
  std::atomic<bool> named_ = false;
  bool abstract_ = false;
  Ref<SpecialNode> node_;
  std::atomic<UnixSock*> next_abstract_ = nullptr;
  SocketAddress name_;
};

// Visits the port of each Unix socket that is in a message. The collector of cycles defines it.
void for_each_port_in_flight(void (*visit)(Sock&, void*), void* context);
