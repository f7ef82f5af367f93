// Socket options, and their values on the way in and out.
#pragma once

#include "kernel/net/address/socket_address.hh"
#include "kernel/net/socket/sock.hh"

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

// Those of the level SOL_SOCKET.
struct SocketOptions {
  bool is_on(int name) const { return switches >> name & 1; }
  void turn(int name, bool on) { switches = (switches & ~(u64{1} << name)) | u64{on} << name; }

  // SO_TIMESTAMP, SO_TIMESTAMPNS or none.
  u8 timestamp_option() const {
    return is_on(SO_TIMESTAMP) ? SO_TIMESTAMP : is_on(SO_TIMESTAMPNS) ? SO_TIMESTAMPNS : 0;
  }

  u64 switches = 0;  // a bit for each option that is only on or off
  Nanoseconds send_timeout = kForever, receive_timeout = kForever;
  u32 send_buffer = kDefaultSocketBuffer, receive_buffer = kDefaultSocketBuffer;
  u32 receive_low_water = 1;
  int priority = 0;
  linger lingering{};
};
