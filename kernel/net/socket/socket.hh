// What sockets of every family have in common. A family derives from Socket, and registers a
// function that makes one:
//
//   static const SocketFamily family(AF_UNIX, create_unix_socket);
#pragma once

#include <abel/abi.h>

#include "kernel/net/socket/message.hh"
#include "kernel/net/socket/options.hh"
#include "kernel/net/socket/sock.hh"

class Socket : public File {
 public:
  static constexpr FileType kType = {.format = S_IFSOCK};

  // As socket() was asked: `flags` may have SOCK_NONBLOCK and SOCK_UNORDERED.
  struct Parameters {
    int family, type, protocol, flags;
  };

  // The socket is only borrowed for bind, connect and listen. Each looks whether it has anything to
  // change, and then holds the socket so that it does not close meanwhile.
  virtual Result<> bind(const SocketAddress& address) = 0;
  virtual Result<> connect(const SocketAddress& address) = 0;
  // For socketpair. Both sockets are new, and alike.
  virtual Result<> pair_with(Socket& /*other*/) { return Error(EOPNOTSUPP); }
  virtual Result<> listen(unsigned /*backlog*/) { return Error(EOPNOTSUPP); }
  // Fails as accept() would at once, for want of a connection. It writes nothing.
  Result<> check_for_connection();
  // It prepares the address. If it fails, the client still waits.
  virtual Result<Ref<Socket>> accept(int /*flags*/, AddressOut& /*peer*/) {
    return Error(EOPNOTSUPP);
  }
  virtual Result<> shut_down(bool receiving, bool sending) = 0;
  virtual Result<> local_address(SocketAddress& address) = 0;
  virtual Result<> peer_address(SocketAddress& address) = 0;

  // Raises SIGPIPE, where transmit() only fails.
  virtual Result<size_t> send(IoBuffer& from, const OutgoingMessage& message);
  // If it fails, it has consumed nothing but the error that it returns.
  virtual Result<size_t> receive(IoBuffer& to, IncomingMessage& message) = 0;

  // A family handles its own options, and passes the rest to these. The first says how getsockopt
  // fails for a level other than SOL_SOCKET, if it does.
  virtual Result<> check_level(int /*level*/) const { return Error(EOPNOTSUPP); }
  virtual Result<> get_option(int level, int name, const OptionOut& value);
  virtual Result<> set_option(int level, int name, const OptionIn& value);

  // As SIOCINQ and SIOCOUTQ give them.
  virtual u32 unread() const = 0;
  virtual u32 unsent() const { return 0; }

  int family() const { return family_; }
  // Each class of socket has a sock() that gives the kind which its constructor takes.
  Sock& sock() const { return *sock_; }

  const FileType& file_type() const final { return kType; }
  Result<size_t> read(IoBuffer& to) override;
  Result<size_t> write(IoBuffer& from) override;
  Result<long> ioctl(u32 request, u64 argument) override;
  Identity identity() const final;

 protected:
  Socket(const Parameters& parameters, Ref<Sock> sock);

  virtual Result<size_t> transmit(IoBuffer& from, const OutgoingMessage& message) = 0;
  virtual void options_changed() {}
  void closed() override { sock_->close(Sock::Close::kOrderly); }
  virtual ucred peer_identity() const { return kNoIdentity; }

  int type() const { return type_; }
  int protocol() const { return protocol_; }
  Parameters parameters(int flags) const { return {family_, type_, protocol_, flags}; }
  alignas(kCacheLine) SocketOptions options_;

 private:
  Result<> report_error(const OptionOut& value);
  Result<> set_switch(int name, bool on);

  const Ref<Sock> sock_;
  const u8 family_, type_;
  const u16 protocol_;
  const u32 group_;
};

class SocketFamily : Pinned {
 public:
  static constexpr int kFlags = SOCK_NONBLOCK | SOCK_CLOEXEC | O_ANYFD | SOCK_UNORDERED;
  using Factory = Result<Ref<Socket>> (*)(const Socket::Parameters&);
  SocketFamily(int number, Factory factory);

  // The arguments are socket()'s.
  static Result<Ref<Socket>> create(int family, int type, int protocol);

 private:
  static inline const SocketFamily* first_;
  const SocketFamily* next_;
  int number_;
  Factory factory_;
};
