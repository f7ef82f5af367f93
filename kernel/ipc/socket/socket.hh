// What sockets of every family have in common. A family derives from Socket, and registers a
// function that makes one:
//
//   static const SocketFamily family(AF_UNIX, create_unix_socket);
#pragma once

#include "kernel/ipc/blocking.hh"
#include "kernel/ipc/socket/abi.hh"

class Port;

class SocketAddress {
 public:
  static Result<SocketAddress> load(UserIn<u8> from, int size);
  // Cuts it short to fit the capacity, which it replaces with the full size.
  Result<> store(UserOut<u8> to, UserInOut<int> capacity) const;

  std::span<const u8> bytes() const { return {bytes_, size_}; }
  void assign(std::span<const u8> bytes) { copy_bytes(bytes_, bytes.data(), size_ = bytes.size()); }
  // Negative if it is too short to have one.
  int family() const { return size_ < sizeof(u16) ? -1 : load_unaligned<u16>(bytes_); }

 private:
  size_t size_ = 0;
  u8 bytes_[_K_SS_MAXSIZE];
};

// What send() is given beside the bytes.
struct Outgoing {
  int flags = 0;
  const SocketAddress* to = nullptr;
  std::span<const u8> control;

  // Calls visit(level, type, data), which returns a Result<>, for each control message.
  Result<> for_each_control(auto visit) const {
    for (std::span<const u8> rest = control; rest.size() >= sizeof(cmsghdr);) {
      auto [size, level, type] = load_unaligned<cmsghdr>(rest.data());
      if (size < sizeof(cmsghdr) || size > rest.size()) return Error(EINVAL);
      TRY(visit(level, type, rest.first(size).subspan(sizeof(cmsghdr))));
      rest = rest.subspan(std::min(round_up(size, alignof(cmsghdr)), rest.size()));
    }
    return {};
  }
};

// What receive() is asked for, and gives back, beside the bytes.
struct Incoming {
  int flags = 0;
  SocketAddress* from = nullptr;
  UserOut<u8> control;  // the part of the program's buffer that is still free
  size_t control_room = 0;
  int result_flags = 0;

  // Notes MSG_CTRUNC if it does not fit.
  Result<> add_control(int level, int type, std::span<const u8> data);
};

// The value of an option, going in either direction.
class OptionValue {
 public:
  OptionValue(u64 address, size_t size) : address_(address), size_(size) {}
  size_t size() const { return size_; }

  template <class T>
  Result<T> load() const {
    if (size_ < sizeof(T)) return Error(EINVAL);
    return UserIn<T>(address_).load();
  }
  // Stores as much as fits.
  Result<> store(const auto& value) {
    size_ = std::min(size_, sizeof value);
    return UserOut<u8>(address_).write(reinterpret_cast<const u8*>(&value), size_);
  }

 private:
  u64 address_;
  size_t size_;
};

template <class T>
std::span<const u8> bytes_of(const T& value) {
  return {reinterpret_cast<const u8*>(&value), sizeof value};
}

class Socket : public File {
 public:
  static constexpr Kind kKind = Kind::kSocket;
  static constexpr u32 kDefaultBuffer = 212992;  // as on Linux

  // As socket() was asked: `flags` may have SOCK_NONBLOCK and SOCK_UNORDERED.
  struct Recipe {
    int family, type, protocol, flags;
  };

  virtual Result<> bind(const SocketAddress& address) = 0;
  virtual Result<> connect(const SocketAddress& address) = 0;
  // For socketpair. Both sockets are new, and alike.
  virtual Result<> pair_with(Socket& /*other*/) { return Error(EOPNOTSUPP); }
  virtual Result<> listen(unsigned /*backlog*/) { return Error(EOPNOTSUPP); }
  virtual Result<Ref<Socket>> accept(int /*flags*/, SocketAddress& /*peer*/) {
    return Error(EOPNOTSUPP);
  }
  virtual Result<> shut_down(bool receiving, bool sending) = 0;
  virtual Result<> local_address(SocketAddress& address) = 0;
  virtual Result<> peer_address(SocketAddress& address) = 0;

  // Raises SIGPIPE, where transmit() only fails.
  virtual Result<size_t> send(IoBuffer& from, const Outgoing& message);
  virtual Result<size_t> receive(IoBuffer& to, Incoming& message) = 0;

  // A family handles its own options, and passes the rest to these.
  virtual Result<> get_option(int level, int name, OptionValue& value);
  virtual Result<> set_option(int level, int name, const OptionValue& value);

  int family() const { return family_; }
  virtual Port& port() const = 0;

  Kind kind() const final { return kKind; }
  Result<size_t> read(IoBuffer& to) override;
  Result<size_t> write(IoBuffer& from) override;
  Result<long> ioctl(u32 request, u64 argument) override;
  Identity identity() const final;

 protected:
  struct Options {
    bool is_on(int name) const { return switches >> name & 1; }

    u64 switches = 0;  // a bit for each option that is only on or off
    Nanoseconds send_timeout = kForever, receive_timeout = kForever;
    u32 send_buffer = kDefaultBuffer, receive_buffer = kDefaultBuffer;
    u32 receive_low_water = 1;
    int priority = 0;
    linger lingering{};
  };

  explicit Socket(const Recipe& recipe);

  virtual Result<size_t> transmit(IoBuffer& from, const Outgoing& message) = 0;
  virtual void options_changed() {}

  int type() const { return type_; }
  Recipe recipe(int flags) const { return {family_, type_, protocol_, flags}; }
  // How much a stream's receive() waits for.
  size_t receive_target(const IoBuffer& to, const Incoming& message) const {
    size_t wanted = to.remaining();
    return message.flags & MSG_WAITALL ? wanted
                                       : std::min<size_t>(wanted, options_.receive_low_water);
  }

  alignas(kCacheLine) Options options_;

 private:
  const u8 family_, type_;
  const u16 protocol_;
  const u32 user_, group_;
  const u64 number_;
};

class SocketFamily : Pinned {
 public:
  using Factory = Result<Ref<Socket>> (*)(const Socket::Recipe&);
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
