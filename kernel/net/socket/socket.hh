// What sockets of every family have in common. A family derives from Socket, and registers a
// function that makes one:
//
//   static const SocketFamily family(AF_UNIX, create_unix_socket);
#pragma once

#include <abel/abi.h>

#include "kernel/ipc/wait/blocking.hh"
#include "kernel/net/socket/message.hh"

class Sock;

// The value that setsockopt is given.
class OptionIn {
 public:
  OptionIn(u64 address, size_t size) : address_(address), size_(size) {}
  size_t size() const { return size_; }
  UserString text() const { return UserString(address_); }

  template <class T>
  Result<T> load() const {
    if (size_ < sizeof(T)) return Error(EINVAL);
    return UserIn<T>(address_).load();
  }

 private:
  u64 address_;
  size_t size_;
};

// Where getsockopt puts as much of a value as fits.
class OptionOut {
 public:
  OptionOut(UserOut<u8> to, UserInOut<int> capacity, size_t room, int level)
      : to_(to), capacity_(capacity), room_(room), level_(level) {}
  size_t room() const { return room_; }
  Result<> store(const auto& value) const { return store_bytes(bytes_of(value)); }
  Result<> store_bytes(std::span<const u8> bytes) const;

 private:
  UserOut<u8> to_;
  UserInOut<int> capacity_;
  size_t room_;
  int level_;
};

class Socket : public File {
 public:
  static constexpr FileType kType = {.format = S_IFSOCK};
  static constexpr u32 kDefaultBuffer = 212992;  // as on Linux
  static constexpr ucred kNoIdentity = {0, ~0U, ~0U};

  // As socket() was asked: `flags` may have SOCK_NONBLOCK and SOCK_UNORDERED.
  struct Parameters {
    int family, type, protocol, flags;
  };

  virtual Result<> bind(const SocketAddress& address) = 0;
  virtual Result<> connect(const SocketAddress& address) = 0;
  // For socketpair. Both sockets are new, and alike.
  virtual Result<> pair_with(Socket& /*other*/) { return Error(EOPNOTSUPP); }
  virtual Result<> listen(unsigned /*backlog*/) { return Error(EOPNOTSUPP); }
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
  virtual u32 unread() const;
  virtual u32 unsent() const { return 0; }

  int family() const { return family_; }
  virtual Sock& sock() const = 0;

  const FileType& file_type() const final { return kType; }
  Result<size_t> read(IoBuffer& to) override;
  Result<size_t> write(IoBuffer& from) override;
  Result<long> ioctl(u32 request, u64 argument) override;
  Identity identity() const final;

 protected:
  struct Options {
    bool is_on(int name) const { return switches >> name & 1; }
    void turn(int name, bool on) { switches = (switches & ~(u64{1} << name)) | u64{on} << name; }

    u64 switches = 0;  // a bit for each option that is only on or off
    Nanoseconds send_timeout = kForever, receive_timeout = kForever;
    u32 send_buffer = kDefaultBuffer, receive_buffer = kDefaultBuffer;
    u32 receive_low_water = 1;
    int priority = 0;
    linger lingering{};
  };

  Socket(const Parameters& parameters, Sock& sock);

  virtual Result<size_t> transmit(IoBuffer& from, const OutgoingMessage& message) = 0;
  virtual void options_changed() {}
  virtual ucred peer_identity() const { return kNoIdentity; }

  int type() const { return type_; }
  int protocol() const { return protocol_; }
  Parameters parameters(int flags) const { return {family_, type_, protocol_, flags}; }
  // How much a stream's receive() waits for.
  size_t receive_target(const IoBuffer& to, const IncomingMessage& message) const {
    size_t wanted = to.remaining();
    return message.flags & MSG_WAITALL ? wanted
                                       : std::min<size_t>(wanted, options_.receive_low_water);
  }

  alignas(kCacheLine) Options options_;

 private:
  Result<> report_error(const OptionOut& value);
  Result<> set_switch(int name, bool on);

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

// kernel/net defines this: the requests about network interfaces, which any socket answers.
Result<long> interface_ioctl(u32 request, u64 argument);
