// The face that a Unix socket shows to others: its name, its state, and the place where data or
// connections arrive. Names and peers refer to the port, which does not keep the socket open.
//
// Senders and receivers borrow the peer, and take no lock but that of the queue they use.
#pragma once

#include "fs/special_node.hh"
#include "kernel/ipc/byte_stream.hh"
#include "kernel/ipc/mailbox.hh"

class UnixPort final : public Refcounted, public SlabAllocated<UnixPort> {
 public:
  enum class State : u8 { kFresh, kConnecting, kConnected, kListening, kClosed };

  static Result<Ref<UnixPort>> create(int type);
  explicit UnixPort(int type) : Refcounted(Mode::kEager), type(type) {}

  bool is_datagram() const { return type == SOCK_DGRAM; }
  Borrowed<UnixPort> peer() const { return peer_.load(acquire); }
  void set_peer(Ref<UnixPort> peer);
  bool has_input() const { return type == SOCK_STREAM ? !stream.empty() : !mailbox.empty(); }
  void shut_down(bool receiving, bool sending);
  void close();

  // In names.cc.
  static Result<Borrowed<UnixPort>> find(const SocketAddress& address, int type);
  Result<> bind(const SocketAddress& address);
  // Picks an abstract name, unless the port has a name.
  Result<> bind_automatically();
  // Empty if it has none.
  std::span<const u8> name() const {
    return named_.load(acquire) ? name_.bytes() : std::span<u8>();
  }

  // `identity` is for SO_PEERCRED.
  Result<> listen(unsigned backlog, const ucred& identity);
  Result<> connect(UnixPort& listener, const ucred& identity, Blocking& blocking);
  Result<Ref<UnixPort>> accept(Blocking& blocking);
  bool has_connections() const { return pending_count_.load(acquire) != 0; }

  // Read by every transfer, and written seldom.
  alignas(kCacheLine) const int type;
  std::atomic<State> state = State::kFresh;
  std::atomic<bool> receive_shut = false, send_shut = false;
  bool wants_credentials = false;
  std::atomic<int> error = 0;
  ucred peer_identity = {0, ~0U, ~0U};

 private:
  std::atomic<UnixPort*> peer_ = nullptr;  // counted, until the port closes
  std::atomic<bool> named_ = false;

 public:
  alignas(kCacheLine) WaitQueue readable;
  alignas(kCacheLine) WaitQueue writable;
  ByteStream stream{Socket::kDefaultBuffer};
  Mailbox mailbox;

 private:
  static UnixPort* find_abstract(std::span<const u8> name, int type);
  Result<> claim_abstract_name();
  void release_name();
  Result<bool> enqueue(UnixPort& connection);
  Ref<UnixPort> dequeue();

  std::atomic<bool> naming_ = false;  // someone has set the name, or is setting it
  SocketAddress name_;
  Ref<SpecialNode> node_;
  std::atomic<UnixPort*> next_abstract_ = nullptr;
  bool abstract_ = false;

  SpinLock lock_;  // for changes of state, and the pending connections
  unsigned backlog_ = 0;
  std::atomic<unsigned> pending_count_ = 0;
  ListLink<UnixPort> pending_link_;
  List<UnixPort, &UnixPort::pending_link_> pending_;  // counted
};
