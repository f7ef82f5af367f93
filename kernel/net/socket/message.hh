// What goes in and out of a socket call beside the bytes: addresses and control messages.
#pragma once

#include "kernel/arch/mmu/user.hh"
#include "kernel/lib/string.hh"
#include "kernel/net/address/abi.hh"
#include "kernel/net/address/socket_address.hh"
#include "kernel/time/units.hh"

// Where a call reports an address. It takes two steps, so that a bad pointer is found before the
// call has consumed anything.
class AddressOut {
 public:
  AddressOut() = default;
  AddressOut(UserOut<u8> to, UserInOut<int> capacity) : to_(to), capacity_(capacity) {}
  explicit operator bool() const { return static_cast<bool>(to_); }

  // Writes as much as fits, and leaves the capacity as it was.
  Result<> prepare(std::span<const u8> address);
  // Replaces the capacity with the full size, which is zero if nothing was prepared.
  Result<> finish() {
    if (room_ < 0) TRY(prepare({}));
    return size_ == room_ ? Result<>() : capacity_.store(size_);
  }

 private:
  UserOut<u8> to_;
  UserInOut<int> capacity_;
  int room_ = -1, size_ = 0;
};

// What send() is given beside the bytes.
struct OutgoingMessage {
  int flags = 0;
  const SocketAddress* to = nullptr;
  std::span<const u8> control;

  // Only UDP tells an empty address from none.
  bool has_address() const { return to && !to->bytes().empty(); }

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
struct IncomingMessage {
  int flags = 0;
  AddressOut from;
  UserOut<u8> control;  // the part of the program's buffer that is still free
  size_t control_room = 0;
  int result_flags = 0;

  // Notes MSG_CTRUNC if it does not fit. As on Linux, a bad buffer loses it and fails no call.
  void add_control(int level, int type, std::span<const u8> data);
  // `option` is SO_TIMESTAMP, SO_TIMESTAMPNS or none. An `arrival` of zero was never noted.
  void add_timestamp(int option, Nanoseconds arrival);
};
