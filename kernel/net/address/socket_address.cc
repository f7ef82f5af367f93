#include "kernel/net/address/socket_address.hh"

Result<SocketAddress> SocketAddress::load(UserIn<u8> from, int size) {
  SocketAddress address;
  address.size_ = size;
  if (address.size_ > sizeof address.bytes_) return Error(EINVAL);
  if (size) TRY(from.read(address.bytes_, size));
  return address;
}
