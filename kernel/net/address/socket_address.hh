// A sockaddr of any family, as a program gives it.
#pragma once

#include "kernel/arch/mmu/user.hh"
#include "kernel/lib/string.hh"
#include "kernel/net/address/abi.hh"

template <class T>
std::span<const u8> bytes_of(const T& value) {
  return {reinterpret_cast<const u8*>(&value), sizeof value};
}

class SocketAddress {
 public:
  static Result<SocketAddress> load(UserIn<u8> from, int size);

  std::span<const u8> bytes() const { return {bytes_, size_}; }
  void assign(std::span<const u8> bytes) { copy_bytes(bytes_, bytes.data(), size_ = bytes.size()); }
  // Negative if it is too short to have one.
  int family() const { return size_ < sizeof(u16) ? -1 : load_unaligned<u16>(bytes_); }

 private:
  size_t size_ = 0;
  u8 bytes_[_K_SS_MAXSIZE];
};
